"""The one exception that users see. It says where the fault is, what caused it, and how to put it right."""

from collections.abc import Iterable
from os import PathLike

MIN_SIMILARITY = 0.7  # by difflib's ratio, for a word to count as a misspelling of another
# From CUDA and MPS; from cuBLAS, cuSOLVER and cuDNN; and from the CPU.
OUT_OF_MEMORY_WORDS = ("out of memory", "alloc_failed", "defaultcpuallocator")


class HoldsupError(Exception):
    """Something the user can put right. The command prints it on one line and exits 2."""

    exit_code = 2

    def __init__(
        self, cause: str, remedy: str = "", path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, remedy, path, line)
        self.cause = cause
        self.remedy = remedy
        self.path = path
        self.line = line

    @property
    def message(self) -> str:
        """The cause and the remedy, without the path and the line."""
        return f"{self.cause.rstrip('.')}. {self.remedy}".strip()

    def __str__(self) -> str:
        if self.path is None:
            return self.message
        if self.line:
            return f"{self.path}:{self.line}: {self.message}"
        return f"{self.path}: {self.message}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return "Did you mean ...?" when `word` is close to a known one, and otherwise an empty string."""
    import difflib

    spellings = {name.casefold(): name for name in known}
    closest = difflib.get_close_matches(word.casefold(), spellings, n=1, cutoff=MIN_SIMILARITY)
    if not closest:
        return ""
    return f"Did you mean '{spellings[closest[0]]}'?"


def suggest_choice(word: str, known: Iterable[str]) -> str:
    """Return the remedy for a word that is not in a short list: the nearest choice, or else the whole list."""
    choices = list(known)
    return did_you_mean(word, choices) or f"Use one of: {', '.join(choices)}."


def first_line(error: BaseException) -> str:
    """Return the first line of a library's exception, to quote as the cause in one of ours."""
    text = str(error).strip() or type(error).__name__
    return text.splitlines()[0]


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether Python or torch ran out of memory. Torch has a class for only one of the ways in which it can."""
    message = str(error).lower()
    torch_says_so = isinstance(error, RuntimeError) and any(words in message for words in OUT_OF_MEMORY_WORDS)
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError" or torch_says_so
