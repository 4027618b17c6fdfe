"""The one exception that users see: where, the cause, and the remedy."""

from collections.abc import Iterable
from os import PathLike


class HoldsupError(Exception):
    """Something the user can put right. The command prints it on one line and exits 2."""

    exit_code = 2

    def __init__(
        self, cause: str, remedy: str = "", path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, remedy, path, line)
        self.cause, self.remedy, self.path, self.line = cause, remedy, path, line

    @property
    def message(self) -> str:
        """The cause and the remedy, without the place."""
        return f"{self.cause.rstrip('.')}. {self.remedy}".strip()

    def __str__(self) -> str:
        place = "" if self.path is None else f"{self.path}:{self.line}: " if self.line else f"{self.path}: "
        return place + self.message


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return "Did you mean ...?" when `word` is close to a known one, and otherwise nothing."""
    import difflib

    by_case = {name.casefold(): name for name in known}
    close = difflib.get_close_matches(word.casefold(), by_case, n=1, cutoff=0.7)
    return f"Did you mean '{by_case[close[0]]}'?" if close else ""


def suggest_choice(word: str, known: Iterable[str]) -> str:
    """The remedy for a word outside a short list: the nearest, or else the list."""
    names = list(known)
    return did_you_mean(word, names) or f"Use one of: {', '.join(names)}."


def first_line(error: BaseException) -> str:
    """A library's exception as the cause in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]
