"""Noticing that a stored run had other environment variables than the ones that its script would now read.

The environment is no part of an entry, since it differs on every machine and holds secrets. But `SEED=2 holdsup exec`
must not answer with the run of seed 1. So this copy of the record remembers a hash of each variable of its own runs.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from holdsup.digests import json_hash
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.environment import is_secret, user_environment
from holdsup.errors import HoldsupError
from holdsup.files import read_json, write_atomically
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.paths import CACHE, from_stored_path

CODE_ENDINGS = (".py", ".ipynb", ".sh", ".bash", ".r", ".jl", ".js", ".pl", ".rb", ".yaml", ".yml", "makefile")
# These say where a run happens, and not what it computes.
_MACHINE_VARIABLE = re.compile(
    r"_|(OLD)?PWD|HOME|USER|LOGNAME|HOSTNAME|SHELL|SHLVL|TERM|DISPLAY|COLUMNS|LINES|PATH|TMPDIR|CUDA_VISIBLE_DEVICES"
    r"|(SSH|XDG|HOLDSUP|GITHUB)_.*|SLURM_(?!ARRAY_TASK_ID).*"
)


def remember_environment(root: Path, script: Script, wrote: Mapping[str, str]) -> None:
    """Keep the hashes of the variables under which a script has just written these files."""
    path = _memory_path(root, script, wrote)
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, json.dumps(_hashed_variables()).encode())


def require_same_settings(root: Path, script: Script, entry: Entry) -> None:
    """Refuse a stored run if its command or its code names a variable that has changed since it ran here."""
    path = _memory_path(root, script, entry.run["wrote"] if entry.run else {})
    if not path.exists():
        return
    changed = sorted({name for name, _ in read_json(path).items() ^ _hashed_variables().items()})
    changed = [name for name in changed if not any(word.startswith(f"{name}=") for word in script.command)]
    if not changed:
        return
    for place, text in _code_of(root, script, entry).items():
        for name in changed:
            if re.search(rf"""(["']|\$\{{?|env[.:]){re.escape(name)}\b""", text):
                cause = f"{place} names the variable {name}, which is not as it was when {entry.id} ran"
                remedy = f"Put it in the command, as in `env {name}=... {script.command_line}`, so that it is stored."
                raise HoldsupError(cause, f"{remedy} If it is harmless, use `holdsup rerun {entry.id}`.")


def _memory_path(root: Path, script: Script, wrote: Mapping[str, str]) -> Path:
    return root / CACHE / "environments" / f"{json_hash([script.request, sorted(wrote.items())])[:32]}.json"


def _hashed_variables() -> dict[str, str]:
    return {
        name: json_hash(value)[:16]
        for name, value in user_environment().items()
        if not is_secret(name, value) and not _MACHINE_VARIABLE.fullmatch(name)
    }


def _code_of(root: Path, script: Script, entry: Entry) -> dict[str, str]:
    """Return the text of the command and of each file of code that the run read, by what to call it."""
    texts = {"the command": " ".join(script.command)}
    for stored in entry.inputs:
        path = from_stored_path(root, stored["path"])
        if path.name.lower().endswith(CODE_ENDINGS) and path.is_file():
            texts[stored["path"]] = path.read_text("utf-8", errors="replace")
    return texts
