"""Which commands this user has agreed to run. Approvals are kept outside the record, so no record can bring its own."""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from holdsup.digests import json_hash
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.errors import HoldsupError
from holdsup.records.evidence.ids import ID_PATTERN
from holdsup.records.evidence.paths import OUTPUTS

Ask = Callable[[list[str]], bool]  # is shown some command lines, and says whether they may run
MAX_SHOWN_IN_ERROR = 3
_ENTRY_IN_PATH = re.compile(rf"(?:(?<=evidence\.d/)|(?<={re.escape(OUTPUTS)}/)){ID_PATTERN}\b")


class NotApproved(HoldsupError):
    """A stored command was not run, because nobody agreed to it."""


class Approvals:
    """Lets a stored command run only if it was approved before, is approved now, or is trusted for this call."""

    def __init__(self, root: Path, trust: bool = False, ask: Ask | None = None) -> None:
        self.root = root
        self.trust = trust
        self.ask = ask
        self._folder = Path(click.get_app_dir("holdsup")) / "approved"
        self._granted: set[str] = set()  # these hold even where the folder cannot be written

    def _name(self, script: Script) -> str:
        """Hash the command, its folder, and this copy of the record. A parent that was computed again is no change."""
        command = [_ENTRY_IN_PATH.sub("ev-", word) for word in script.command]
        return json_hash([str(self.root), self.root.stat().st_ino, script.folder, command])[:32]

    def allows(self, script: Script) -> bool:
        """Say whether a script may run without a question."""
        name = self._name(script)
        return self.trust or name in self._granted or (self._folder / name).is_file()

    def grant(self, script: Script) -> None:
        """Remember that the user agreed to a script."""
        name = self._name(script)
        self._granted.add(name)
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / name).touch()

    def require(self, scripts: Iterable[Script]) -> None:
        """Ask once about those of some scripts that are not approved yet, and raise an error on a refusal."""
        runnable = [script for script in scripts if not script.holds_mask]  # the others are refused in their turn
        unapproved = [script for script in runnable if not self.allows(script)]
        if not unapproved:
            return
        whole_lines = list(dict.fromkeys(_escaped(script.unmasked_command_line) for script in unapproved))
        if self.ask is None or not self.ask(whole_lines):
            lines = list(dict.fromkeys(_escaped(script.command_line) for script in unapproved))
            shown = ", ".join(f"`{line}`" for line in lines[:MAX_SHOWN_IN_ERROR])
            if len(lines) > MAX_SHOWN_IN_ERROR:
                shown += f" and {len(lines) - MAX_SHOWN_IN_ERROR} more"
            remedy = "Read it and its scripts, then answer y in a terminal, or give --trust."
            raise NotApproved(f"this record's command is not approved to run here: {shown}", remedy)
        for script in unapproved:
            self.grant(script)


def _escaped(line: str) -> str:
    """Spell out the characters with which a command could hide part of itself."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
