"""Each act outside a batch, beside `show`, as library calls on a record of 20,000 items and 2,000 entries."""

import itertools
import time

from benchmarks.commands import add_entries
from benchmarks.timing import new_record, row, timed
from holdsup.records import Record

ITEMS = 20_000
ENTRIES = 2000
REPEATS = 9


def run(args, folder):
    """Each call of a series also takes in what the call before it wrote, as in a user's loop."""
    record = Record.open(new_record(folder / "record", ITEMS))
    ids = add_entries(record, ENTRIES)
    time.sleep(0.05)  # a file this new would be read again
    record.items()
    show = timed(lambda: record.show("NOTE-007"), REPEATS)[0]
    row(f"show of a note, {ITEMS:,} items", show)
    row("show of a theory, with its verdict", timed(lambda: record.show("THEORY-007"), REPEATS)[0])
    (record.root / "probe.py").write_text("# another script\n")
    numbers = itertools.count()
    to_attach, to_detach, to_retract = (iter(ids[::2]) for _ in range(3))
    stale = iter(ids[1::2])
    acts = {
        "add_evidence": lambda: record.add_evidence("probe", {"n": next(numbers)}),
        "add_evidence, attached": lambda: record.add_evidence("probe", {"n": next(numbers)}, attach="THEORY-3000"),
        "attach": lambda: record.attach(next(to_attach), "THEORY-3001"),
        "detach": lambda: record.detach(next(to_detach), "THEORY-3001", "a reason"),
        "retract": lambda: record.retract(next(to_retract), "a reason"),
        "accept": lambda: record.accept(next(stale), "a reason"),
    }
    for name, act in acts.items():
        seconds = timed(act, REPEATS)[0]
        row(name, seconds, note=f"{seconds / show:.2f} times the show of a note; the target is 1")
