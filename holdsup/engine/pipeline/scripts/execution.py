"""One traced run of a script, from starting it to reading its results and hashing what it used."""

import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from holdsup.credentials.masking import known_credentials, mask_result, mask_text, mask_words, masking_note
from holdsup.digests import HashCache, changed_at
from holdsup.engine.pipeline.scripts import audit, strace
from holdsup.engine.pipeline.scripts.dependencies import Dependencies, DependencyFinder
from holdsup.engine.pipeline.scripts.packages import imported_versions
from holdsup.engine.pipeline.scripts.process import Console, Finished, ProcessGroup
from holdsup.engine.pipeline.scripts.results import ResultFile, read_results
from holdsup.engine.pipeline.scripts.script import USE_A_VARIABLE, Script
from holdsup.engine.pipeline.scripts.trace import Trace
from holdsup.environment import is_secret, user_environment
from holdsup.errors import HoldsupError
from holdsup.records.evidence.inputs import InputPaths
from holdsup.records.evidence.paths import CACHE, from_stored_path, to_stored_path
from holdsup.records.text.config import RecordConfig
from holdsup.results import Result

TRACER_VARIABLE = "HOLDSUP_TRACER"  # set to "python" to do without strace
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass
class Execution:
    """A run that succeeded, with all that its entry needs."""

    result: Result
    dependencies: Dependencies
    tracer: str
    interpreter: str
    libraries: dict[str, str]
    log: str
    duration: float


class Executor:
    """Runs scripts in one record. Several threads may use it at once."""

    def __init__(self, root: Path, config: RecordConfig, hashes: HashCache) -> None:
        self.root = root
        self.config = config
        self.hashes = hashes
        self.processes = ProcessGroup()
        self._hashing = threading.Lock()

    def execute(
        self, script: Script, console: Console, left_by_others: Collection[str] = (), trace: Trace | None = None
    ) -> Execution:
        """Run a script, and raise an error unless it succeeds and writes each of its results.

        `left_by_others` are files that it is not taken to read unseen. `trace` is filled in even if it fails.
        """
        script.require_runnable()
        trace = Trace() if trace is None else trace
        folder = script.working_folder(self.root)
        environment = _environment(console)
        arguments = script.arguments(self.root)
        program = _find_program(arguments[0], folder, environment)
        for declared in script.inputs:  # so that a slip costs no run
            InputPaths().add_declared(self.root, from_stored_path(self.root, declared))
        results = [from_stored_path(self.root, path) for path in script.results]
        result_files = [ResultFile(path) for path in results]
        strace_program = None if environment.get(TRACER_VARIABLE) == "python" else strace.find_strace()

        with tempfile.TemporaryDirectory(prefix="run-", dir=self.root / CACHE) as temporary:
            events = Path(temporary, "events")
            calls = Path(temporary, "calls")
            environment = audit.with_hook(environment, events, under_strace=bool(strace_program))
            started_at = changed_at(events)  # by the clock that the inputs' times come from
            arguments = audit.keep_hook_on_path(arguments)
            if strace_program:
                arguments = strace.under_strace(strace_program, arguments, calls)
            start = time.monotonic()
            finished = self.processes.run(arguments, folder, environment, console)
            duration = time.monotonic() - start
            if strace_program and calls.exists():
                strace.read_strace_log(calls, folder, trace)
            audit.read_events(events, trace)
            if not strace_program:
                audit.note_program(program, trace)

        _require_success(script, finished)
        for file in result_files:
            file.require_written(trace, saw_all=bool(strace_program) and not trace.blind_spots)
        with self._hashing:
            result = read_results(results, script.facets)
            finder = DependencyFinder(self.root, self.config, script, trace, started_at)
            dependencies = finder.find(self.hashes, left_by_others)
        result, log = _without_credentials(script, result, self._fit_to_store(finished.tail))
        python = {"python": trace.python_version} if trace.python_version else {}
        return Execution(
            result=result,
            dependencies=dependencies,
            tracer=_describe_tracer(bool(strace_program), trace, dependencies),
            interpreter=self._stored_program(Path(trace.interpreter or program)),
            libraries=python | imported_versions(trace.read),
            log=log,
            duration=round(duration, 3),
        )

    def _stored_program(self, program: Path) -> str:
        """Return a program's path without following its own link, which would lose its virtual environment."""
        return f"{to_stored_path(self.root, program.parent)}/{program.name}"

    def _fit_to_store(self, log: str) -> str:
        """Take out of a log the secrets of the environment, the folders of this machine, and terminal colours."""
        for name, value in os.environ.items():
            if is_secret(name, value):
                log = log.replace(value, f"${name}")
        log = log.replace(f"{self.root}{os.sep}", "")
        if Path.home() != Path.home().parent:
            log = log.replace(f"{Path.home()}{os.sep}", f"~{os.sep}")
        return _TERMINAL_CODES.sub("", log)


def _without_credentials(script: Script, result: Result, log: str) -> tuple[Result, str]:
    """Mask a run's result and log, in which it may also have repeated a credential that it was given."""
    known = known_credentials(script.command, os.environ)
    result = mask_result(result, known)
    masked_log = mask_text(log, known)
    if masked_log != log:
        result.notes.append(masking_note(["the output"]))
    if mask_words(script.command) != script.command:
        result.notes.append(
            f"{masking_note(['the command'])} It cannot be rerun without that credential. {USE_A_VARIABLE}"
        )
    return result, masked_log


def _environment(console: Console) -> dict[str, str]:
    environment = user_environment()
    # Last of all, `python` is our own, for a machine that has only python3 or whose environment is not active.
    environment["PATH"] = os.pathsep.join([environment.get("PATH", os.defpath), os.path.dirname(sys.executable)])
    if console.stdout.isatty():  # the script writes to a pipe, and Python would hold its output back
        environment.setdefault("PYTHONUNBUFFERED", "1")
    return environment


def _find_program(name: str, folder: Path, environment: dict[str, str]) -> str:
    if not folder.is_dir():
        raise HoldsupError("the command's folder is gone", "Run it from another, with `holdsup exec`.", folder)
    has_folder = bool(os.path.dirname(name))
    program = shutil.which(str(folder / name) if has_folder else name, path=environment["PATH"])
    if program:
        return os.path.abspath(program)
    if (folder / name).is_file():
        raise HoldsupError(f"'{name}' is not a program", f"Name its interpreter first, as in `python {name}`.")
    raise HoldsupError(
        f"there is no program '{name}'", "Check the name. No shell reads the command; for one, use sh -c."
    )


def _require_success(script: Script, finished: Finished) -> None:
    code = finished.exit_code
    if code == 0:
        return
    how = f"failed with exit code {code}" if code > 0 else f"was stopped by signal {-code} ({signal.strsignal(-code)})"
    raise HoldsupError(f"`{script.command_line}` {how}, so nothing was filed", "Mend it, and run it again.")


def _describe_tracer(used_strace: bool, trace: Trace, dependencies: Dependencies) -> str:
    tracer = "strace" if used_strace else "Python's audit hook"
    if not dependencies.whole_folders:
        return tracer
    folders = ", ".join("the record's folder" if name == "." else name for name in dependencies.whole_folders)
    return f"{tracer}, and all that git tracks in {folders}, since {' and '.join(sorted(trace.blind_spots))}"
