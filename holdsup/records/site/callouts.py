"""The looks of callouts. GitHub knows five, and Obsidian's many kinds are shown as the nearest of those."""

_KINDS_BY_LOOK = {
    "tip": "tip hint success check done",
    "important": "important example question help faq",
    "warning": "warning attention",
    "caution": "caution danger error bug failure fail missing",
}
_LOOKS = {kind: look for look, kinds in _KINDS_BY_LOOK.items() for kind in kinds.split()}


def callout_look(kind: str) -> str:
    """Return note, tip, important, warning or caution."""
    return _LOOKS.get(kind, "note")


def default_title(kind: str) -> str:
    """Return the title of a callout that was given none."""
    return kind.replace("-", " ").replace("_", " ").capitalize()
