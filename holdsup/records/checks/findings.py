"""Collecting what `lint` finds in some files: errors, and warnings that fail nothing."""

import json
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from holdsup.records.checks.state import RecordState
from holdsup.records.graph.problems import Problem


class Findings:
    """The faults found so far in some files, or in all if `paths` is None."""

    def __init__(self, state: RecordState, paths: Collection[str] | None, with_warnings: bool) -> None:
        self.graph = state.graph
        self.surroundings = state.surroundings
        self.settings = state.config.lint
        self.paths = None if paths is None else set(paths)
        self.with_warnings = with_warnings  # if not, there is no need to look for them
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self.values = [] if paths is None else [json.dumps(list(paths))]  # for the condition of `in_scope`

    def in_scope(self, column: str = "path") -> str:
        """Return an SQL condition that holds for the rows of these files."""
        return "1" if self.paths is None else f"{column} IN (SELECT value FROM json_each(?1))"

    def rows(self, sql: str) -> list[Any]:
        """Run a query that has the condition of `in_scope`."""
        return self.graph.rows(sql, *self.values)

    def includes(self, path: str) -> bool:
        """Say whether a file is one of these."""
        return self.paths is None or path in self.paths

    def add(self, path: str, line: int, kind: str, message: str, *, name: str = "", is_error: bool = True) -> None:
        """Add a fault. The config's `lint.fail_on` and `lint.mute` know it by `name`, and have the last word."""
        problem = Problem(path=path, line=line, kind=kind, message=message)
        if name in self.settings.fail_on:
            self.errors.append(problem)
        elif name not in self.settings.mute:
            (self.errors if is_error else self.warnings).append(problem)

    def excused(self, name: str, path: str, line: int | None = None) -> list[str]:
        """List what comments such as `unresolved-ok` excuse on a line of a file, or anywhere in it."""
        spans = self._excuses.get((name, path), [])
        return [target for target, first, last in spans if line is None or first <= line <= last]

    @cached_property
    def _excuses(self) -> dict[tuple[str, str], list[tuple[str, int, int]]]:
        today = self.surroundings.today()
        spans = defaultdict(list)
        for path, name, target, first, last, until in self.rows(f"SELECT * FROM excuses WHERE {self.in_scope()}"):
            if today <= until:
                spans[name, path].append((target, first, last))
        return spans
