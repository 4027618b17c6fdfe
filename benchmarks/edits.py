"""`render` after each kind of edit, in multiples of a warm `backlinks` on a record of 11,000 items."""

from benchmarks.timing import HOLDSUP, command, edit, new_record, row

ITEMS = 11_000
REPEATS = 5


def run(args, folder):
    root = new_record(folder / "record", ITEMS)
    cost = command([*HOLDSUP, "render"], root)
    row(f"render from nothing, {ITEMS:,} items", cost.seconds, note=f"{cost.megabytes:.0f} MB")
    note = root / "record/notes.d/NOTE-007.md"

    def retitle():
        note.write_text(note.read_text("utf-8").replace('title: "', 'title: "Again ', 1), "utf-8")

    def add_item():
        command([*HOLDSUP, "new", "note", "A further reading", "--paper", "LIT-500"], root)

    for what, change in (("a sentence", lambda: edit(root)), ("a title", retitle), ("a new item", add_item)):
        backlinks = command([*HOLDSUP, "backlinks", "LIT-011"], root, times=9).seconds
        seconds = command([*HOLDSUP, "render"], root, change, REPEATS).seconds
        row(f"render after {what}", seconds, note=f"{seconds / backlinks:.1f} times backlinks; the target is under 5")
