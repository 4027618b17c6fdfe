"""Running a study's scripts ahead of their turn, so that independent ones run side by side.

What a script reads is known only after it has run. So a run made ahead is used only if, when its turn comes, nothing
shows that another disturbed it. Otherwise it runs again alone, and the study's results are those of running in order.
"""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from holdsup.engine.pipeline.scripts.execution import Execution, Executor
from holdsup.engine.pipeline.scripts.process import Console
from holdsup.engine.pipeline.scripts.request import unlikely_inputs
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.engine.pipeline.scripts.trace import Trace
from holdsup.engine.pipeline.scripts.user_files import UserFiles
from holdsup.errors import HoldsupError
from holdsup.parallel import Threads
from holdsup.progress import print_status
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.input_changes import InputChecker
from holdsup.records.evidence.paths import from_stored_path, to_stored_path
from holdsup.records.evidence.surroundings import Surroundings

NEVER = float("inf")


@dataclass(eq=False)
class _Run:
    """One run, from before it starts until it is used."""

    label: str
    script: Script
    trace: Trace = field(default_factory=Trace)
    started: float = NEVER
    ended: float = NEVER

    def overlaps(self, other: "_Run") -> bool:
        return self.started <= other.ended and other.started <= self.ended


class ScriptPool:
    """Runs the scripts of one study. Leaving its `with` block stops any that are still running."""

    def __init__(self, state: RecordState, jobs: int, kinds_by_file: Mapping[str, str]) -> None:
        self.root = state.root
        self.jobs = jobs
        self._kinds_by_file = kinds_by_file
        self._executor = Executor(state.root, state.config, state.hashes)
        self._futures: dict[_Run, Future[Execution]] = {}
        self._unused: dict[str, _Run] = {}  # by the script's request
        self._exit_stack = ExitStack()
        self._submit = self._exit_stack.enter_context(Threads(jobs).start(self._execute))

    def __enter__(self) -> "ScriptPool":
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()
        self._executor.processes.stop()
        wait([future for future in self._futures.values() if not future.cancelled()])

    def has(self, script: Script) -> bool:
        """Say whether a script has been started ahead, and not used yet."""
        return script.request in self._unused

    def start(self, label: str, script: Script) -> None:
        """Run a script as soon as a worker is free."""
        run = _Run(label, script)
        self._unused[script.request] = run
        self._futures[run] = self._submit(run)

    def _execute(self, run: _Run) -> Execution:
        run.started = time.monotonic()
        try:
            console = Console(sys.stderr, sys.stderr, prefix=f"[{run.label}] ")
            left_by_others = unlikely_inputs(run.script, self._kinds_by_file)
            return self._executor.execute(run.script, console, left_by_others, run.trace)
        finally:
            run.ended = time.monotonic()

    def take(self, state: RecordState, script: Script) -> Execution:
        """Return the run of a script that was started, or run it again alone if another may have disturbed it."""
        run = self._unused.pop(script.request)
        wait([self._futures[run]])
        company = self._wait_for_company(run)
        if doubt := self._doubt(state, run, company):
            print_status(f"Running {run.label} again, alone: {doubt}.")
            self.finish_running()
            run = _Run(run.label, script)
            self._futures[run] = self._submit(run)
        return self._futures[run].result()

    def finish_running(self) -> None:
        """Drop the runs that have not started, and wait for the others."""
        for request, run in list(self._unused.items()):
            if self._futures[run].cancel():
                del self._unused[request]
                del self._futures[run]
        wait(self._futures.values())

    def _wait_for_company(self, run: _Run) -> list[_Run]:
        """Wait for the runs that were under way at any time during this one, and list them."""
        company = [other for other in self._futures if other is not run and other.overlaps(run)]
        wait([self._futures[other] for other in company])
        return company

    def _doubt(self, state: RecordState, run: _Run, company: list[_Run]) -> str | None:
        """Say why a run's outcome may not be what it would have been in its turn."""
        others = [other for other in self._futures if other is not run and other.started < NEVER]
        unfinished_at_start = [other for other in others if other.ended > run.started]
        error = self._futures[run].exception()
        if error is not None:
            return "it failed beside other steps" if unfinished_at_start and isinstance(error, HoldsupError) else None
        used = _users_own(self.root, run, run.trace.read | run.trace.missing) | self._changed_by(run)
        for other in company:
            only_added_to = (run.trace.appended & other.trace.appended) - run.trace.read  # such as a shared log
            if shared := (used & self._changed_by(other)) - only_added_to:
                self.jobs = 1  # these steps share files, so more of them are likely to
                return f"{other.label} wrote {to_stored_path(self.root, Path(min(shared)))} meanwhile"
        dependencies = self._futures[run].result().dependencies
        inputs_now = InputChecker(Surroundings(self.root, state.hashes), state.names.earlier_spellings)
        if not inputs_now.are_all_as_stored(dependencies.inputs):
            return "an earlier step has changed its inputs"
        for other in unfinished_at_start:
            # No tracer sees a test for a file's existence, so go by whether the code names an earlier step's file.
            if other.script.request in self._unused or other.script.kind == run.script.kind:
                continue
            for path in self._changed_by(other) - used:
                if dependencies.mentions.could_mean(path):
                    return f"it may have looked for {os.path.basename(path)} before {other.label} wrote it"
        return None

    def _changed_by(self, run: _Run) -> set[str]:
        """Return the files that a finished run wrote. A database that it only read is not among them."""
        future = self._futures[run]
        if future.exception() is not None:
            return _users_own(self.root, run, run.trace.written)
        dependencies = future.result().dependencies
        only_read = {str(from_stored_path(self.root, path)) for path in dependencies.files_read}
        left = {str(from_stored_path(self.root, path)) for path in dependencies.wrote}
        return _users_own(self.root, run, run.trace.written | left) - only_read


def _users_own(root: Path, run: _Run, paths: Iterable[str]) -> set[str]:
    users = UserFiles(root, run.trace.python_prefixes)
    return {path for path in paths if path in users}
