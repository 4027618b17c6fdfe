"""The fixed words that mean the same in every record: stances, and the statuses that decide an item."""

from collections.abc import Sequence

STANCES = ("supports", "contests", "informs")  # how an entry bears on an item
ENDED = ("rejected", "superseded", "dissolved")
ANSWERED = "Answered"


def has_ended(status: str) -> bool:
    """Say whether an item with this status has been given up."""
    return status.casefold() in ENDED


def is_answered(status: str) -> bool:
    """Say whether a status is that of a question with its answer."""
    return status.casefold() == ANSWERED.casefold()


def promoted_status(statuses: Sequence[str]) -> str | None:
    """Return the status that promotion gives in a scheme. `statuses` are the scheme's, with the one in force first.

    An open question is in force and asserts nothing, so it becomes Answered. Return None if the scheme lacks that word.
    """
    if answered := next(filter(is_answered, statuses), None):
        return answered
    if statuses[0].casefold() != "open":
        return statuses[0]
    has_vocabulary = len(statuses) > 1
    return None if has_vocabulary else ANSWERED
