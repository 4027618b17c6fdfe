"""Keeping up with a record during a long series of computations."""

import time

from holdsup.records import Record
from holdsup.records.checks.state import RecordState

SECONDS_BETWEEN_READINGS = 2


class RecentState:
    """Reads the whole record only now and then, since that can take longer than a small script does.

    Changed inputs, and entries and acts that anyone has added, are seen at once. Verdicts never come from it.
    """

    def __init__(self, record: Record) -> None:
        self._record = record
        self._read()

    def _read(self) -> None:
        self._state = self._record.state()
        self._read_at = time.monotonic()

    def refresh(self) -> RecordState:
        """Catch up with the files, and return the state."""
        is_recent = time.monotonic() - self._read_at < SECONDS_BETWEEN_READINGS
        if is_recent and self._state.knows_all_evidence():
            self._state.forget_inputs()
        else:
            self._read()
        return self._state
