"""`lint` on a record with every kind of rule, beside `luria lint`; and `lint FILE` beside a warm `backlinks`."""

import shutil

from benchmarks.timing import HOLDSUP, command, edit, new_record, row

LARGE = 11_000
FILE = "record/notes.d/NOTE-007.md"  # the one that `edit` changes


def run(args, folder):
    """Time a whole lint at the size asked for, and then one file's at the size of a real record."""
    time_beside_luria(args, new_record(folder / "record", args.items, "--rules"))
    time_one_file(new_record(folder / "large", LARGE, "--rules"))


def time_beside_luria(args, root):
    command([args.luria, "index"], root)
    peer = command([args.luria, "lint"], root).seconds
    row(f"luria lint, {args.items:,} items", peer)
    cost = command([*HOLDSUP, "lint"], root, lambda: shutil.rmtree(root / ".holdsup", ignore_errors=True), times=3)
    row("lint from nothing", cost.seconds, peer, "the aim is 25x")
    row("lint, nothing changed", command([*HOLDSUP, "lint"], root, times=7).seconds, peer, "the aim is 200x")


def time_one_file(root):
    command([*HOLDSUP, "list"], root)
    backlinks = command([*HOLDSUP, "backlinks", "LIT-011"], root, times=7).seconds
    row(f"backlinks, {LARGE:,} items, nothing changed", backlinks)
    for what, file, before in (
        ("a claim, nothing changed", "record/claims.d/CLAIM-007.md", None),
        ("a note that was just edited", FILE, lambda: edit(root)),
    ):
        seconds = command([*HOLDSUP, "lint", file], root, before, times=7).seconds
        row(f"lint FILE, {what}", seconds, note=f"{seconds / backlinks:.1f} times backlinks; the aim is under 5")
