"""What a run did with files, whichever tracer saw it."""

import os
from dataclasses import dataclass, field


@dataclass
class Trace:
    """The absolute paths that a run and its children used. They are noted in the order of the run."""

    read: set[str] = field(default_factory=set)  # with the content that they had before the run
    written: set[str] = field(default_factory=set)  # opened so that they could be changed
    appended: set[str] = field(default_factory=set)  # first opened to add to what they held
    missing: set[str] = field(default_factory=set)  # looked for, and not found
    listed: set[str] = field(default_factory=set)
    named: set[str] = field(default_factory=set)  # given to a program whose own reads were not seen
    blind_spots: set[str] = field(default_factory=set)  # why some reads may not have been seen
    interpreter: str | None = None  # of the first Python process
    python_version: str | None = None
    python_prefixes: set[str] = field(default_factory=set)  # the folders that Python itself is installed in

    def note_read(self, path: str) -> None:
        """Note a file that was opened for reading. What the run itself had put there is no input."""
        path = normalise(path)
        if path not in self.written:
            self.read.add(path)

    def note_write(self, path: str) -> None:
        """Note a file that was made or replaced."""
        self.written.add(normalise(path))

    def note_append(self, path: str) -> None:
        """Note a file that was opened to be added to."""
        if normalise(path) not in self.written:
            self.appended.add(normalise(path))
        self.note_write(path)

    def note_update(self, path: str) -> None:
        """Note a file that was opened for both reading and writing, as a database is."""
        if normalise(path) not in self.missing:
            self.note_read(path)
        self.note_write(path)

    def note_missing(self, path: str) -> None:
        """Note a file that could not be opened, because it was not there."""
        self.missing.add(normalise(path))


def normalise(path: str) -> str:
    """Tidy a path. The links in it are kept, so that pointing one elsewhere is a change, unless it has `..`."""
    if os.pardir not in path.split(os.sep):
        return os.path.normpath(path)
    before, _, after = path.rpartition(os.sep + os.pardir)
    return os.path.normpath(os.path.realpath(before + os.sep + os.pardir) + after)
