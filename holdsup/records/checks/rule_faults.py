"""The config's rules that one file cannot settle: unique values, and fields that are borrowed from another item."""

from collections import defaultdict
from typing import NamedTuple

from holdsup.records.checks.findings import Findings
from holdsup.records.graph.database import Graph
from holdsup.records.graph.items import find_item
from holdsup.records.text.items import as_list

MAX_HOLDERS_SHOWN = 3


class _Holder(NamedTuple):
    """An item with a value that should be its alone."""

    code: str
    path: str
    line: int
    written: str

    @property
    def is_numbered(self) -> bool:
        """Whether its code is for good."""
        return "-tmp" not in self.code


def check_unique_values(findings: Findings) -> None:
    """Add a fault for each item that shares a unique value, unless it is superseded by one that it shares it with."""
    rows = findings.rows(
        f"""SELECT scheme, field, value, code, path, line, written FROM unique_values
            WHERE (scheme, field, value) IN (SELECT scheme, field, value FROM unique_values
                                             GROUP BY 1, 2, 3 HAVING min(code) != max(code))
            AND (scheme, field, value) IN (SELECT scheme, field, value FROM unique_values WHERE {findings.in_scope()})
            ORDER BY path"""
    )
    shared = defaultdict(list)
    for scheme, field, value, *holder in rows:
        shared[scheme, field, value].append(_Holder(*holder))
    for (scheme, field, _), holders in shared.items():
        successor = findings.graph.config.schemes[scheme].rules.successor
        sharing = {holder.code for holder in holders}
        standing = [holder for holder in holders if not _successors(findings.graph, holder.code, successor) & sharing]
        for holder in standing:
            if findings.includes(holder.path):
                _report_sharing(findings, holder, standing, field, successor)


def _successors(graph: Graph, code: str, field: str) -> set[str]:
    item = find_item(graph, code)
    named = [find_item(graph, written) for written in as_list(item.fields.get(field))] if item else []
    return {successor.code for successor in named if successor} - {code}


def _report_sharing(findings: Findings, holder: _Holder, standing: list[_Holder], field: str, successor: str) -> None:
    others = [other for other in standing if other.code != holder.code]
    if not others:
        return
    names = ", ".join(other.code for other in others[:MAX_HOLDERS_SHOWN])
    remedy = f"Keep one item, or name the one that stays under `{successor}`." if successor else "Keep one item."
    message = f"`{field}` must be unique, and {holder.written} is also in {names}. {remedy}"
    # Luria refuses an item with a temporary code only once it is numbered.
    is_error = not findings.settings.for_luria or (holder.is_numbered and any(other.is_numbered for other in others))
    findings.add(holder.path, holder.line, "unique", message, is_error=is_error)


def check_borrowed_fields(findings: Findings) -> None:
    """Add the faults against those rules that read a field which is derived from another item."""
    from holdsup.records.graph.fields import FieldReader
    from holdsup.records.text.rule_checks import broken_rules

    reader = FieldReader(findings.graph)
    for scheme in findings.graph.config.schemes.values():
        _, rules = scheme.rules.split()
        if not rules.fields and not rules.groups:
            continue
        rows = findings.rows(f"SELECT path, scheme FROM items WHERE readable AND {findings.in_scope()}")
        for path, written in reader.written(path for path, prefix in rows if prefix == scheme.prefix).items():
            for broken in broken_rules(rules, written, reader.effective(scheme.prefix, written)):
                findings.add(path, 1, "rule", broken.message)
