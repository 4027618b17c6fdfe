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

from holdsup.engine.pipeline.scripts.execution import Execution, Executor
from holdsup.engine.pipeline.scripts.process import Console
from holdsup.engine.pipeline.scripts.request import results_of_others
from holdsup.engine.pipeline.scripts.script import Script
from holdsup.engine.pipeline.scripts.trace import Trace
from holdsup.errors import HoldsupError
from holdsup.parallel import Threads
from holdsup.progress import print_status
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.input_changes import InputChecker
from holdsup.records.evidence.listings import CLUTTER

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

    def __init__(self, state: RecordState, jobs: int, kinds_by_result: Mapping[str, str]) -> None:
        self.root = state.root
        self.jobs = jobs
        self._kinds_by_result = kinds_by_result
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
            other_results = results_of_others(run.script, self._kinds_by_result)
            return self._executor.execute(run.script, console, other_results, run.trace)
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
        error = self._futures[run].exception()
        if error is not None:
            others_ran_since = any(
                other is not run and other.started < NEVER and other.ended > run.started for other in self._futures
            )
            return "it failed beside other steps" if others_ran_since and isinstance(error, HoldsupError) else None
        used = self._in_record(run.trace.read | run.trace.missing) | self._changed_by(run)
        for other in company:
            if shared := used & self._changed_by(other):
                self.jobs = 1  # these steps share files, so more of them are likely to
                return f"{other.label} wrote {os.path.relpath(min(shared), self.root)} meanwhile"
        inputs = self._futures[run].result().dependencies.inputs
        if not InputChecker(self.root, state.hashes).are_all_as_stored(inputs):
            return "an earlier step has changed its inputs"
        return None

    def _changed_by(self, run: _Run) -> set[str]:
        """Return the files that a run wrote. A database that it only read is not among them."""
        future = self._futures[run]
        if future.exception() is not None:
            return self._in_record(run.trace.written)
        dependencies = future.result().dependencies
        only_read = {str(self.root / path) for path in dependencies.files_read}
        left = {str(self.root / path) for path in dependencies.wrote}
        return self._in_record(run.trace.written | left) - only_read

    def _in_record(self, paths: Iterable[str]) -> set[str]:
        inside = [path for path in paths if path.startswith(f"{self.root}{os.sep}") and "site-packages" not in path]
        return {
            path for path in inside if not any(map(CLUTTER.fullmatch, os.path.relpath(path, self.root).split(os.sep)))
        }
