"""Refusing the small files that git-lfs and git-annex leave in the place of large ones that were not fetched."""

from pathlib import Path

from holdsup.errors import HoldsupError

MAX_POINTER_BYTES = 1024
FETCH_COMMAND_BY_OPENING = {
    b"version https://git-lfs.github.com/spec/": "git lfs pull",
    b"/annex/objects/": "git annex get",
}


def refuse_pointer(path: Path) -> None:
    """Raise if the file only points to its content."""
    if path.stat().st_size > MAX_POINTER_BYTES:
        return
    content = path.read_bytes()
    for opening, command in FETCH_COMMAND_BY_OPENING.items():
        if content.startswith(opening):
            raise HoldsupError("this is only a pointer to a large file", f"Fetch the file with `{command}`.", path)
