"""The faults in items' files. `lint` reports them, and each error holds its item at `waiting`."""

from collections.abc import Collection

from holdsup.records.checks.cited_numbers import citation_fault
from holdsup.records.checks.clause_faults import clause_faults
from holdsup.records.checks.findings import Findings
from holdsup.records.checks.link_faults import LinkChecker
from holdsup.records.checks.rule_faults import check_borrowed_fields, check_unique_values
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import items_where
from holdsup.records.graph.problems import Problem, problems_where


def item_faults(state: RecordState, paths: Collection[str] | None = None) -> list[Problem]:
    """List the errors in some files, or in all, in no order. Warnings are left out."""
    findings = Findings(state, paths, with_warnings=False)
    find_faults(state, findings)
    return findings.errors


def find_faults(state: RecordState, findings: Findings) -> None:
    """Add the faults of the files that `findings` is for."""
    graph = state.graph
    findings.errors += problems_where(graph, f"kind != 'log' AND {findings.in_scope()}", *findings.values)
    findings.errors += [fault for fault in state.duplicates if findings.includes(fault["path"])]
    LinkChecker(findings).check()
    check_unique_values(findings)
    check_borrowed_fields(findings)
    _check_numbers(state, findings)
    for item in items_where(graph, f"checks NOT NULL AND {findings.in_scope()}", *findings.values):
        findings.errors += clause_faults(state, item)
    if findings.settings.patterns:
        from holdsup.records.checks.pattern_faults import check_patterns

        check_patterns(findings)


def _check_numbers(state: RecordState, findings: Findings) -> None:
    rows = findings.rows(f"SELECT path, line, text, evidence, metric FROM cited_numbers WHERE {findings.in_scope()}")
    for path, line, text, id, anchor in rows:
        if fault := citation_fault(state, text, id, anchor):
            findings.add(path, line, "number", fault)
