"""Reading a verdict's report for one line: what the item lacks, and the command to run next."""

import re
from collections.abc import Iterator

from holdsup.records.checks.results import ClauseResult, Report, list_some
from holdsup.records.text.clauses import MET_IF

_COMMAND = re.compile(r"`(holdsup [^`\x00-\x1f]+)`")
_PLACEHOLDER = re.compile(r"\b(FILE|COMMAND)\b")


def command_in(advice: str, otherwise: str) -> str:
    """Return the first command in some advice, or the other one if it has none that runs as printed."""
    named = _COMMAND.search(advice)
    if not named:
        return otherwise
    is_cut_within_quotes = named[1].replace('"\'"', "").count("'") % 2
    return otherwise if is_cut_within_quotes or _PLACEHOLDER.search(named[1]) else named[1]


def next_command(report: Report) -> str:
    """Return the command of a report's next step. Evidence against an item is to be read first, not retracted."""
    check = f"holdsup check {report.code}"
    return check if report.verdict in ("unmet", "refuted") else command_in(report.next_step, check)


def what_is_lacking(report: Report) -> str:
    """Say, in one line, what keeps an item from being met. Return an empty string if nothing does."""
    if report.verdict == "refuted":
        return f"Refuted: {_describe_leaves(report.clauses[-1:], True)}."
    if report.verdict == "unmet":
        return f"Unmet: {_describe_leaves(_met_if(report), False)}."
    if report.verdict == "met":
        return ""
    if report.objections:
        return report.objections[0].text
    return _describe_unknown(report, next(_leaves(report.clauses, None)))


def all_that_is_lacking(report: Report) -> list[str]:
    """List each thing that keeps an item from being met, in a line of its own."""
    if report.verdict != "waiting":
        return [] if report.verdict == "met" else [what_is_lacking(report)]
    objections = [objection.text for objection in report.objections]
    unknown = [_describe_unknown(report, clause) for clause in _leaves(report.clauses, None)]
    return list(dict.fromkeys([*objections, *unknown]))


def _describe_unknown(report: Report, clause: ClauseResult) -> str:
    """Say what an unknown clause lacks, without the remedy."""
    if clause.type == "review" and not report.reviews and report.next_step.startswith("`holdsup review"):
        from holdsup.records.text.comments import visible_text  # it loads the Markdown parser

        is_of_whole_condition = not clause.asked.startswith("review:")
        subject = visible_text(report.condition) if is_of_whole_condition else clause.asked.removeprefix("review:")
        return f"Needs a review: {' '.join(subject.split())}"
    lacking = next(iter(clause.missing), clause.asked)
    return lacking.removesuffix(clause.next_step).rstrip(" :.") + "."


def failing_clauses(report: Report) -> list[ClauseResult]:
    """List the clauses that make an item unmet."""
    return list(_leaves(_met_if(report), False))


def _met_if(report: Report) -> list[ClauseResult]:
    return [clause for clause in report.clauses if clause.part == MET_IF]


def _leaves(clauses: list[ClauseResult], value: bool | None) -> Iterator[ClauseResult]:
    """Yield the innermost clauses that give these their value."""
    for clause in clauses:
        if clause.value is value:
            yield from _leaves(clause.clauses, value) if clause.clauses else [clause]


def _describe_leaves(clauses: list[ClauseResult], value: bool) -> str:
    return "; ".join(_describe(clause, value) for clause in _leaves(clauses, value))


def _describe(clause: ClauseResult, value: bool) -> str:
    if clause.type == "item":
        return clause.asked if value else f"it needs that {clause.asked}"
    if clause.type == "review":
        return "; ".join(clause.saw)
    deciding = [entry.id for entry in clause.entries if entry.result in ("pass" if value else "fail", "pooled")]
    verb = ("meet" if value else "fail") + ("" if len(deciding) > 1 else "s")
    return f"{list_some(deciding) or 'the evidence'} {verb} {clause.asked}"
