"""The matches of the config's reporting patterns, and the patterns that cannot be read."""

from holdsup.errors import HoldsupError
from holdsup.records.checks.findings import Findings
from holdsup.records.graph.matching import Match, PatternMatcher
from holdsup.records.text.config import NamedPattern
from holdsup.records.text.patterns import Pattern, parse_pattern

UNDECIDED = ("Open", "Proposed", "Deferred")


def check_patterns(findings: Findings) -> None:
    """Add a fault for each match, in the file of its first node. It is an error if `lint.fail_on` names the pattern."""
    reporting = {}
    for named in findings.settings.patterns:
        fails = named.name in findings.settings.fail_on
        if not fails and not findings.with_warnings:
            continue
        try:
            pattern = parse_pattern(named.match, findings.graph.config)
        except HoldsupError as error:
            _report_unreadable(findings, named, error)
            continue
        is_shown = fails or (named.report and named.name not in findings.settings.mute)
        if is_shown and (findings.with_warnings or not _asks_for_a_decision(pattern)):
            reporting[named] = pattern
    if not reporting:
        return
    matcher = PatternMatcher(findings.graph, list(reporting.values()))
    starts = None
    if findings.paths is not None:
        starts = {code for (code,) in findings.rows(f"SELECT code FROM items WHERE {findings.in_scope()}")}
    for named, pattern in reporting.items():
        try:
            _report_matches(findings, matcher, named, pattern, matcher.matches(pattern, starts))
        except HoldsupError as error:
            _report_unreadable(findings, named, error)


def _asks_for_a_decision(pattern: Pattern) -> bool:
    """Say whether a pattern matches an item for being undecided, such as an open question that has an answer.

    Deciding the item mends that, so the match must not hold its verdict back.
    """
    tests = pattern.path.nodes[0].tests
    return any(test.field == "status" and not test.negated and set(test.values) <= set(UNDECIDED) for test in tests)


def _report_unreadable(findings: Findings, named: NamedPattern, error: HoldsupError) -> None:
    if findings.with_warnings:  # it is the config's fault, and no item's
        message = f"the pattern {named.name} cannot be read, so it is not checked: {error.message}"
        findings.add(named.path, named.line, "config", message, is_error=named.name in findings.settings.fail_on)


def _report_matches(
    findings: Findings, matcher: PatternMatcher, named: NamedPattern, pattern: Pattern, matches: list[Match]
) -> None:
    count = 0
    for match in matches:
        _, _, path = matcher.items[match[0]]
        if named.name in findings.excused("pattern-ok", path):
            continue
        count += 1
        remedy = named.blurb or f"Mend it, or excuse it with <!-- pattern-ok: {named.name} — why -->."
        message = f"{named.name}: {_describe(matcher, pattern, match)}. {remedy}"
        findings.add(
            path, _line_of(findings, pattern, match, path), "pattern", message, name=named.name, is_error=False
        )
    allowed = findings.settings.baseline.get(named.name, count)
    if count > allowed and findings.paths is None and findings.with_warnings:
        message = f"{named.name} has {count:,} matches, and `lint.baseline` allows {allowed:,}. Mend some."
        findings.add(named.path, named.line, "pattern", message)


def _describe(matcher: PatternMatcher, pattern: Pattern, match: Match) -> str:
    """Write a match as in `CLAIM-002 (Active) ─rests_on→ CLAIM-001 (Proposed)`."""
    first, *others = (f"{code} ({matcher.items[code][1] or 'no status'})" for code in match)
    pieces = [first]
    for hop, item in zip(pattern.path.hops, others, strict=True):
        relations = "|".join(hop.relations) + ("" if hop.most == 1 else "*")
        pieces += [f"─{relations}→" if hop.forward else f"←{relations}─", item]
    return " ".join(pieces)


def _line_of(findings: Findings, pattern: Pattern, match: Match, path: str) -> int:
    """Return the line on which a match's first item names its second, or 1 if it is the other that names it."""
    if not pattern.path.hops:
        return 1
    lines = findings.graph.column(
        """SELECT line FROM resolved_citations WHERE relation != 'cites' AND path = ?3
           AND (source = ?1 AND target = ?2 OR source = ?2 AND target = ?1)""",
        match[0],
        match[1],
        path,
    )
    return min(lines, default=1)
