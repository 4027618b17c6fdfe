"""Printing verdicts for a terminal."""

from collections import Counter

from holdsup.cli.output import bold, coloured, print_heading, print_line, print_problems, print_table, shorten
from holdsup.metrics import format_cell, format_values
from holdsup.records.checks.results import VERDICTS, Board, ClauseResult, Report, RowsUsed, result_word
from holdsup.records.text.clauses import MET_IF, REFUTED_IF

TRUTH_WORDS = {True: "true", False: "false", None: "unknown"}
TRUTH_WIDTH = len("unknown")


def print_report(report: Report, with_next_step: bool = True) -> None:
    """Print the verdict on one item, with each clause."""
    print_line(bold(report.code), "  ", coloured(report.verdict), f"  ({report.status})  ", report.title)
    if report.condition:
        print_line("  promote_when: ", " ".join(report.condition.split()))
    for part in (MET_IF, REFUTED_IF):
        clauses = [clause for clause in report.clauses if clause.part == part]
        if clauses:
            print_line(f"  {part}")
        for clause in clauses:
            _print_clause(clause, indent="    ")
    objections = [str(objection) for objection in report.objections]
    lines = [("objection", text) for text in objections]
    lines += [("missing", text) for text in report.missing if text not in objections]
    if with_next_step:  # a remedy that is the next step need not stand twice
        lines = [(label, text.removesuffix(report.next_step).rstrip(" :")) for label, text in lines]
    lines += [("note", text) for text in report.notes]
    if with_next_step:
        lines.append(("next", report.next_step))
    for label, text in lines:
        print_line(f"  {label}: ", text)


def _print_clause(clause: ClauseResult, indent: str) -> None:
    is_good_news = clause.value
    if clause.part == REFUTED_IF and clause.value is not None:
        is_good_news = not clause.value
    word = coloured(TRUTH_WORDS[clause.value].ljust(TRUTH_WIDTH), like=TRUTH_WORDS[is_good_news])
    print_line(indent, word, "  ", clause.asked)
    inner_indent = indent + " " * (TRUTH_WIDTH + 2)
    if clause.rows:
        print_line(inner_indent, format_values(clause.values))
        _print_rows(clause.rows, inner_indent)
    lines = []
    for entry in clause.entries:
        remarks = [text for text in (format_values(entry.values), entry.why) if text]
        if entry.result != "pooled":
            lines.append((entry.id, coloured(result_word(entry.result, clause.part)), "; ".join(remarks)))
        if entry.rows and entry.result in ("pass", "fail", "unknown"):
            print_table(lines, inner_indent)
            lines = []
            _print_rows(entry.rows, inner_indent + "  ")
    print_table(lines, inner_indent)
    for text in clause.saw:
        print_line(inner_indent, text)
    if clause.value is False:  # what an unknown clause lacks is listed under the whole report
        for text in clause.missing:
            print_line(inner_indent, text)
    for inner in clause.clauses:
        _print_clause(inner, indent + "  ")


def _print_rows(rows: RowsUsed, indent: str) -> None:
    """Print the rows that a clause read. An arrow marks one that decides."""
    hidden_count = rows.used - len(rows.numbers)
    print_line(indent, rows.summary, f", of which {hidden_count:,} are not shown" if hidden_count else "")
    table = [["row", *rows.columns, ""]]
    for number, cells in zip(rows.numbers, rows.cells, strict=True):
        table.append([f"{number:,}", *map(format_cell, cells), "←" if number in rows.deciding else ""])
    if rows.numbers:
        print_table(table if rows.table else [row[1:] for row in table], indent + "  ")


def print_board(board: Board) -> None:
    """Print a line for each item, and a count of each verdict."""
    reports = [report for report in board.items if not report.ended]
    reports.sort(key=lambda report: VERDICTS.index(report.verdict))
    rows = []
    for report in reports:
        alarm = "  ← in force, and does not hold" if report.alarming else ""
        rows.append((report.code, coloured(report.verdict), report.status, shorten(report.title) + alarm))
    print_table(rows, if_empty="" if board.items else "No item has a promote_when or checks.")
    if counts := Counter(report.verdict for report in reports):
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        print_line("\n", tally, f". `holdsup check {reports[-1].code}` says why.")
    if ended_count := len(board.items) - len(reports):
        print_line(f"Not counted: {ended_count} that {'has' if ended_count == 1 else 'have'} been given up.")
    for text in board.notes:
        print_line("note: ", text)
    if board.problems:
        print_heading("These faults could hide a condition or a failure:")
        print_problems(board.problems)
