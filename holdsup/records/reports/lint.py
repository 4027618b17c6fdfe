"""What is wrong with a record, each fault with its file and line."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import StrPath
from holdsup.records.checks.evidence_faults import evidence_faults
from holdsup.records.checks.faults import find_faults
from holdsup.records.checks.findings import Findings
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import find_item
from holdsup.records.graph.problems import Problem
from holdsup.records.text.config import CONFIG_FILES, EVIDENCE_FOLDER


class LintReport(NamedTuple):
    """What `lint` found. Only problems make it fail."""

    problems: list[Problem]
    warnings: list[Problem]
    skipped: list[str]  # of the files that were named, those that the record does not read


def lint(state: RecordState, names: Sequence[StrPath] = ()) -> LintReport:
    """List every fault once, by file and line: in the whole record, or in some files, folders or items."""
    places = [_place_of(state, name) for name in names]
    is_whole = not places or any(place in (".", *CONFIG_FILES) for place in places)  # the config bears on every file
    files = {} if is_whole else {place: _files_at(state, place) for place in places}
    paths = None if is_whole else [path for found in files.values() for path in found]
    findings = Findings(state, paths, with_warnings=True)
    find_faults(state, findings)
    for fault in state.config.lint.faults:
        findings.add(fault.path, fault.line, "config", fault.message)
    evidence_places = [place for place in places if _overlap(place, EVIDENCE_FOLDER)]
    if is_whole or evidence_places:
        for problem in evidence_faults(state):
            if is_whole or any(_overlap(place, problem["path"]) for place in evidence_places):
                findings.errors.append(problem)
    skipped = [place for place, found in files.items() if not found and place not in evidence_places]
    return LintReport(_once_each(findings.errors), _once_each(findings.warnings), skipped)


def _place_of(state: RecordState, name: StrPath) -> str:
    """Return the path within the record of a file or a folder, given from here or from the root; or of an item."""
    for path in (Path(os.path.abspath(name)), Path(os.path.normpath(state.root / name))):
        if os.path.lexists(path):
            # A link that is itself an item, or a scheme's folder, keeps its own name.
            for spelling in (path, path.parent.resolve() / path.name, path.resolve()):
                if spelling.is_relative_to(state.root):
                    return spelling.relative_to(state.root).as_posix()
    if item := find_item(state.graph, str(name)):
        return item.path
    if os.path.lexists(name):
        raise HoldsupError(f"this is outside the record in {state.root}", "Name its own record with -C.", name)
    raise HoldsupError("no such file or item", "Check the path.", name)


def _files_at(state: RecordState, place: str) -> list[str]:
    """List the paths that the graph knows at a place or below it. In SQLite's order, 0 comes right after /."""
    return state.graph.column("SELECT path FROM files WHERE path = ?1 OR path > ?1 || '/' AND path < ?1 || '0'", place)


def _overlap(first: str, second: str) -> bool:
    """Say whether two paths are the same, or one lies within the other."""
    return f"{first}/".startswith(f"{second}/") or f"{second}/".startswith(f"{first}/")


def _once_each(problems: list[Problem]) -> list[Problem]:
    unique = {tuple(problem.values()): problem for problem in problems}
    return [unique[key] for key in sorted(unique)]
