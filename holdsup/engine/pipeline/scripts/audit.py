"""Finding what a run opens with Python's audit hook, which sees only what Python itself opens."""

import os
import re
import shlex
from pathlib import Path

from holdsup.engine.pipeline.scripts.packages import top_level_name
from holdsup.engine.pipeline.scripts.trace import Trace, normalise

HOOK_FOLDER = Path(__file__).with_name("hook")
# The compiled code of these packages leaves the opening of files to Python. Any other may open them unseen.
OPEN_THROUGH_PYTHON = {
    *("numpy", "scipy", "pandas", "sklearn", "matplotlib", "contourpy", "kiwisolver", "fontTools", "PIL"),
    *("yaml", "markupsafe", "regex", "charset_normalizer", "psutil"),
}
NATIVE_READERS = ("_dbm", "_gdbm", "_fmm_core")  # exceptions in Python itself, and SciPy's reader of Matrix Market
_SETS_PYTHONPATH = re.compile(r"(?<![^\s;(])PYTHONPATH=(?=\S)")
_PYTHON_PROGRAM = re.compile(r"(python|pypy)[\d.]*(\.exe)?|.*\.py")


def with_hook(environment: dict[str, str], events: Path, under_strace: bool) -> dict[str, str]:
    """Return an environment in which every Python process reports to a file of events."""
    events.touch()
    python_path = [str(HOOK_FOLDER), *filter(None, [environment.get("PYTHONPATH")])]
    hooked = environment | {
        "PYTHONPATH": os.pathsep.join(python_path),
        "HOLDSUP_EVENTS": str(events),
        "HOLDSUP_UNDER_STRACE": "1" if under_strace else "0",
    }
    hooked.pop("PYTHONPYCACHEPREFIX", None)  # a compiled module must lie beside its source, to be traced back to it
    return hooked


def keep_hook_on_path(arguments: list[str]) -> list[str]:
    """Return a command in which any `PYTHONPATH=…` adds to the hook's folder, and does not replace it."""
    kept: list[str] = []
    for word in arguments:
        is_shell_script = kept[-1:] == ["-c"] and not _PYTHON_PROGRAM.fullmatch(os.path.basename(arguments[0]))
        if is_shell_script:
            word = _SETS_PYTHONPATH.sub(lambda start: f"{start[0]}{shlex.quote(str(HOOK_FOLDER))}{os.pathsep}", word)
        elif os.path.basename(arguments[0]) == "env" and _SETS_PYTHONPATH.match(word):
            word = word.replace("=", f"={HOOK_FOLDER}{os.pathsep}", 1)
        kept.append(word)
    return kept


def read_events(events: Path, trace: Trace) -> None:
    """Add to a trace what the hook reported."""
    fields = [os.fsdecode(field) for field in events.read_bytes().split(b"\0")]
    for event, text in zip(fields[0::2], fields[1::2], strict=False):
        match event:
            case "read":
                trace.note_read(text)
            case "write":
                trace.note_write(text)
            case "append":
                trace.note_append(text)
            case "update":
                trace.note_update(text)
            case "missing":
                trace.note_missing(text)
            case "list":
                trace.listed.add(normalise(text))
            case "extension":
                _note_extension(text, trace)
            case "program":
                trace.blind_spots.add(f"{os.path.basename(text)} ran")
            case "argument":
                trace.named.add(normalise(text))
            case "interpreter":
                trace.interpreter = trace.interpreter or text
            case "version":
                trace.python_version = trace.python_version or text
            case "prefix":
                trace.python_prefixes |= {text, os.path.realpath(text)}


def note_program(program: str, trace: Trace) -> None:
    """Note the command's own program, if it is not a Python that the hook ran in."""
    name = os.path.basename(program)
    if not _PYTHON_PROGRAM.fullmatch(name) or trace.interpreter is None:
        trace.blind_spots.add(f"{name} ran")
    trace.note_read(program)


def _note_extension(path: str, trace: Trace) -> None:
    trace.note_read(path)
    package = top_level_name(path)
    module = os.path.basename(path).partition(".")[0]
    name = package or module
    is_pythons_own = package is None and Path(path).parent.name in ("lib-dynload", "DLLs")
    if module in NATIVE_READERS or not (is_pythons_own or name in OPEN_THROUGH_PYTHON):
        trace.blind_spots.add(f"{name} was loaded")
