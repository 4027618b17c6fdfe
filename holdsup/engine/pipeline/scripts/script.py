"""A script: the command to run, where, and which files it leaves as its results."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from holdsup.credentials.masking import MASK, mask_value, mask_words
from holdsup.digests import json_hash
from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.paths import from_stored_path, to_stored_path
from holdsup.records.text.values import as_facets, as_kind, refuse_own_origin

USE_A_VARIABLE = "Have the script read it from an environment variable, and run `holdsup exec --supersedes ID` anew."
RECORD = "{record}/"  # stands for the record's folder in a stored command, so that a clone runs its own files


def words_like_paths(command: Sequence[str]) -> set[str]:
    """Return a command's words, and their pieces that could be paths, as in `--data=a.csv` or a shell's script."""
    pieces = {piece for word in command for piece in re.split(r"""[\s=<>|;&'"]+""", word)}
    return (pieces | set(command)) - {""}


@dataclass(frozen=True)
class Script:
    """All that is asked of one run, as it is stored. No shell reads the command."""

    kind: str
    command: list[str]
    folder: str
    results: list[str]
    inputs: list[str]  # declared, beside those that are found
    facets: dict[str, str]

    @classmethod
    def create(
        cls,
        root: Path,
        folder: Path,
        kind: str,
        command: Sequence[StrPath],
        results: Iterable[StrPath],
        inputs: Iterable[StrPath] = (),
        facets: Mapping[str, Any] | None = None,
    ) -> "Script":
        """Check what was asked, and put it in its stored form. Relative paths start from `folder`."""

        def stored(paths: Iterable[StrPath]) -> list[str]:
            return list(dict.fromkeys(to_stored_path(root, folder / os.path.expanduser(path)) for path in paths))

        script = cls(
            kind=as_kind(kind),
            command=[os.fspath(word).replace(f"{root}{os.sep}", RECORD) for word in command],
            folder=to_stored_path(root, folder),
            results=stored(results),
            inputs=sorted(stored(inputs)),
            facets=as_facets((facets or {}).items()),
        )
        if not script.command or any("\0" in word for word in script.command):
            raise HoldsupError("there is no command to run", "Give it after --, as in `-- python probe.py`.")
        if not script.results:
            raise HoldsupError("the command has no result", "Name the file that it writes, with --result.")
        refuse_own_origin(script.facets)
        return script

    @classmethod
    def of_entry(cls, entry: Entry) -> "Script":
        """Return the script that made an entry."""
        stored = entry.provenance.get("parameters", {})
        try:
            return cls(
                kind=entry.kind,
                command=[str(word) for word in stored["command"]],
                folder=str(stored["folder"]),
                results=[str(path) for path in stored["results"]],
                inputs=[str(path) for path in stored["inputs"]],
                facets=as_facets(stored["facets"].items()),
            )
        except (KeyError, TypeError, AttributeError):
            raise HoldsupError(f"{entry.id} does not say how it was run", "Run it with `holdsup exec`.") from None

    @cached_property
    def request(self) -> str:
        """A hash of all that was asked. The runs of one script share it."""
        return json_hash([self.kind, self.command, self.folder, sorted(self.results), self.inputs, self.facets])[:32]

    @property
    def parameters(self) -> dict[str, Any]:
        """What provenance stores, for `of_entry` to read. Credentials are masked."""
        fields = {name: value for name, value in asdict(self).items() if name != "kind"}
        return fields | {"command": mask_words(self.command), "facets": mask_value(self.facets)}

    @property
    def holds_mask(self) -> bool:
        """Whether a credential in the command was masked when it was stored, so that it cannot run."""
        return any(MASK in word for word in self.command)

    def require_runnable(self) -> None:
        """Refuse a command in which the mask would be taken for the credential."""
        if self.holds_mask:
            raise HoldsupError(f"`{self.command_line}` cannot run, since its credential was masked", USE_A_VARIABLE)

    def with_ids(self, new_ids: Mapping[str, str]) -> "Script":
        """Return the same script, with the paths of some entries swapped for those of others."""

        def swap(text: str) -> str:
            for old, new in new_ids.items():
                text = text.replace(old, new)
            return text

        return replace(self, command=list(map(swap, self.command)), inputs=sorted(map(swap, self.inputs)))

    def working_folder(self, root: Path) -> Path:
        """Return the folder that it runs in."""
        return from_stored_path(root, self.folder)

    def arguments(self, root: Path) -> list[str]:
        """Return the command as it runs in this copy of the record."""
        return [word.replace(RECORD, f"{root}{os.sep}") for word in self.command]

    @property
    def command_line(self) -> str:
        """The command as someone would type it in the record's folder, with its credentials masked."""
        return replace(self, command=mask_words(self.command)).unmasked_command_line

    @property
    def unmasked_command_line(self) -> str:
        """The same with nothing hidden, for whoever is asked to approve it."""
        depth = 0 if self.folder == "." else self.folder.count("/") + 1
        line = shlex.join(word.replace(RECORD, "../" * depth or "./") for word in self.command)
        return line if self.folder == "." else f"cd {shlex.quote(self.folder)} && {line}"
