"""The fixed words that mean the same in every record: stances, and the statuses that end an item."""

STANCES = ("supports", "contests", "informs")  # how an entry bears on an item
ENDED = ("rejected", "superseded", "dissolved")


def has_ended(status: str) -> bool:
    """Say whether an item with this status has been given up."""
    return status.casefold() in ENDED
