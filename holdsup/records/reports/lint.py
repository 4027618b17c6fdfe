"""What is wrong with a record, each fault with its file and line."""

from holdsup.records.checks.evidence_faults import evidence_faults
from holdsup.records.checks.faults import item_faults
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.problems import Problem


def lint(state: RecordState) -> list[Problem]:
    """List every fault once, by file and line."""
    problems = [*item_faults(state), *evidence_faults(state)]
    unique = {tuple(problem.values()): problem for problem in problems}
    return [unique[key] for key in sorted(unique)]
