"""The record graph, beside `luria export`."""

import shutil

from benchmarks.timing import HOLDSUP, command, edit, new_record, row

QUERIES = (["show", "NOTE-007"], ["backlinks", "LIT-011"], ["search", "sparse probe"], ["check"])


def build(root, times=1):
    return command(
        [*HOLDSUP, "show", "LIT-001"], root, lambda: shutil.rmtree(root / ".holdsup", ignore_errors=True), times
    )


def run(args, folder):
    root = new_record(folder / "record", args.items)
    peer = command([args.luria, "export"], root).seconds
    row(f"luria export, {args.items:,} items", peer)
    row("the graph from nothing", build(root, 3).seconds, peer)
    for words in QUERIES:
        row(f"{words[0]}, nothing changed", command([*HOLDSUP, *words], root, times=7).seconds, peer)
    for words in QUERIES:
        row(f"{words[0]}, one file edited", command([*HOLDSUP, *words], root, lambda: edit(root), 5).seconds, peer)
    for words in (["list"], ["claims"], ["lint"], ["impact", "LIT-011"], ["graph", "LIT-011"], ["graph"]):
        row(" ".join(words), command([*HOLDSUP, *words], root, times=3).seconds, peer)
    for items in (2000, 20_000):
        cost = build(other := new_record(folder / str(items), items))
        query = command([*HOLDSUP, *QUERIES[0]], other, times=3)
        row(
            f"from nothing, {items:,} items",
            cost.seconds,
            note=f"{cost.megabytes:.0f} MB; then show takes {query.seconds:.3f} s",
        )
