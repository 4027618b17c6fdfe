"""Deciding which of a study's commands can start, from what is known of how they depend on each other."""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from holdsup.engine.pipeline.arguments import TRAINING
from holdsup.engine.pipeline.method_request import has_outputs
from holdsup.engine.pipeline.scripts.approval import Approvals
from holdsup.engine.pipeline.scripts.request import ScriptRequest, files_left_by_runs, files_not_as_written
from holdsup.engine.pipeline.scripts.script import Script, words_like_paths
from holdsup.engine.pipeline.studies.log import StudyLog
from holdsup.engine.pipeline.studies.script_steps import ScriptStep
from holdsup.engine.pipeline.studies.steps import Step
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry

if TYPE_CHECKING:
    from holdsup.engine.pipeline.scripts.execution import Execution
    from holdsup.engine.pipeline.studies.side_by_side import ScriptPool

LOOK_AHEAD = 256  # steps among which to look for more to start


class ScriptScheduler:
    """Starts the commands of one study. `ids` is the runner's own record of the entry that each step has given."""

    def __init__(
        self,
        steps: Sequence[Step],
        ids: Mapping[Step, str],
        log: StudyLog,
        approvals: Approvals,
        jobs: int | None,
        exit_stack: ExitStack,
    ) -> None:
        self.steps = [step for step in steps if isinstance(step, ScriptStep)]
        self.ids = ids
        self.log = log
        self.approvals = approvals
        self.jobs = jobs
        self._exit_stack = exit_stack
        self._pool: ScriptPool | None = None
        self._has_asked = False
        self._position = {step: position for position, step in enumerate(steps)}

    def request(self, step: ScriptStep) -> ScriptRequest:
        """Return a step's request. It can be computed once `start` has been called for the step."""
        return ScriptRequest(step.script(self.ids), self._take)

    def _take(self, state: RecordState, script: Script) -> "Execution":
        assert self._pool is not None
        return self._pool.take(state, script)

    def require_approval(self, state: RecordState, upcoming: Sequence[Step], first: ScriptStep | None = None) -> None:
        """Make sure that a command may run. The first time, ask also about the later ones that are not stored."""
        scripts = [first.script(self.ids)] if first else []
        if not self._has_asked and not self.approvals.trust:
            self._has_asked = True
            requests = [self.request(step) for step in upcoming if isinstance(step, ScriptStep)]
            scripts += [request.script for request in requests if not request.find_stored(state)]
        self.approvals.require(scripts)

    # What is known of how steps depend on each other

    @cached_property
    def _steps_by_result(self) -> dict[str, list[ScriptStep]]:
        by_result: dict[str, list[ScriptStep]] = {}
        for step in self.steps:
            for path in step.script({}).results:
                by_result.setdefault(path, []).append(step)
        return by_result

    def _last_entry(self, state: RecordState, step: Step) -> Entry | None:
        id = self.log.latest_id(state, step)
        return state.readable_entry(id) if id else None

    def _paths_used(self, state: RecordState, step: ScriptStep) -> set[str]:
        """Return the paths that a step's command names, and those that its last run read."""
        script = step.script(self.ids)
        words = words_like_paths(script.command)
        paths = {posixpath.normpath(posixpath.join(script.folder, word)) for word in words} | set(script.inputs)
        if last := self._last_entry(state, step):
            paths |= {stored["path"] for stored in last.inputs}
        return paths - set(script.results)

    def _producers(self, state: RecordState, step: Step) -> list[ScriptStep]:
        """List the earlier steps with a command whose files a step is known to read, in their order."""
        producers = {other for other in step.reads if isinstance(other, ScriptStep)}
        if isinstance(step, ScriptStep):
            for path in self._paths_used(state, step):
                producers.update(self._steps_by_result.get(path, ()))
            last = self._last_entry(state, step)
            for parent in last.parents if last else ():
                run = state.entries[parent["id"]].run if parent["id"] in state.entries else None
                for path in run["results"] if run else ():
                    producers.update(self._steps_by_result.get(path, ()))
        earlier = [other for other in producers if self._position[other] < self._position[step]]
        return sorted(earlier, key=self._position.__getitem__)

    def producers_lacking_files(self, state: RecordState, step: Step) -> list[ScriptStep]:
        """List the finished steps whose files a step needs, where those are gone or have changed."""
        needed = self._paths_used(state, step) if isinstance(step, ScriptStep) else set()
        finished = [producer for producer in self._producers(state, step) if producer in self.ids]
        return [other for other in finished if files_not_as_written(state, state.entries[self.ids[other]], needed)]

    def runs_lacking_outputs(self, state: RecordState, step: ScriptStep) -> list[Entry]:
        """List the training entries that a step refers to, whose outputs are not here."""
        entries = [state.entries[self.ids[other]] for other in step.reads if not isinstance(other, ScriptStep)]
        return [entry for entry in entries if entry.kind == TRAINING and not has_outputs(state, entry)]

    # Starting

    def start(self, state: RecordState, step: ScriptStep, upcoming: Sequence[Step]) -> None:
        """Start a step's command unless it was started ahead, and with it the later ones that need not wait for it."""
        pool = self._open_pool(state)
        script = step.script(self.ids)
        if pool.has(script):
            return
        pool.start(step.label, script)
        if pool.jobs == 1:
            return
        unfinished: set[Step] = {step}
        results_in_use = set(script.results)
        for later in islice(takewhile(lambda other: isinstance(other, ScriptStep), upcoming), LOOK_AHEAD):
            assert isinstance(later, ScriptStep)
            request = self.request(later)
            must_wait = any(other not in self.ids or other in unfinished for other in later.reads)
            must_wait = must_wait or not unfinished.isdisjoint(self._producers(state, later))
            if not must_wait and request.find_stored(state):
                continue
            unfinished.add(later)
            if not must_wait and results_in_use.isdisjoint(request.script.results) and self._can_start(state, later):
                pool.start(later.label, request.script)
            results_in_use.update(request.script.results)

    def _can_start(self, state: RecordState, step: ScriptStep) -> bool:
        script = step.script(self.ids)
        if not self.approvals.allows(script) or (self._pool and self._pool.has(script)):
            return False
        if any(producer not in self.ids for producer in self._producers(state, step)):
            return False
        return not self.producers_lacking_files(state, step) and not self.runs_lacking_outputs(state, step)

    def _open_pool(self, state: RecordState) -> "ScriptPool":
        if self._pool is None:
            from holdsup.engine.pipeline.studies.side_by_side import ScriptPool
            from holdsup.parallel import cores

            kinds_by_file = files_left_by_runs(state)
            kinds_by_file |= {path: steps[0].kind for path, steps in self._steps_by_result.items()}
            self._pool = self._exit_stack.enter_context(ScriptPool(state, self.jobs or cores(), kinds_by_file))
        return self._pool
