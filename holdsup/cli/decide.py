"""check, review and promote."""

from typing import Any

import click

from holdsup.cli import completion, printing
from holdsup.cli.output import json_option, line, report
from holdsup.errors import HoldsupError
from holdsup.records import Record

commands = click.Group()


@commands.command()
@click.argument("codes", metavar="[CODE]...", nargs=-1, shell_complete=completion.codes)
@json_option
def check(codes: tuple[str, ...], as_json: bool) -> None:
    """Say which conditions are met, and why.

    With codes it exits 0 only when all are met. Without, it prints the board, and exits 1 when a theory in force
    does not hold, or a file that could hide a condition cannot be read.

    \b
    Example: holdsup check THEORY-001
    """
    board = Record.open().check_all(codes)

    def show() -> None:
        for number, each in enumerate(board.items):
            if number:
                line()
            printing.report(each)

    data = as_json and {"items": [each.to_json() for each in board.items], "problems": board.problems}
    report(as_json, data, show if codes else lambda: printing.board(board))
    passed = all(each.verdict == "met" for each in board.items) if codes else board.ok
    click.get_current_context().exit(0 if passed else 1)


@commands.command()
@click.argument("code", shell_complete=completion.codes)
@click.option("--reason", required=True, help="What you saw, and why you sign.")
@click.option("--clause", help="Which review clause, where there are several.")
@click.option("--for/--against", "in_favour", default=True, help="Sign for it (the default) or against it.")
@click.option("--withdraw", is_flag=True, help="Withdraw your own review.")
@click.option("--by", metavar="NAME", help="Who signs. git's user.name, by default.")
@json_option
def review(code: str, reason: str, in_favour: bool, as_json: bool, **how: Any) -> None:
    """Sign a review clause, or a condition that is only prose.

    \b
    Example: holdsup review THEORY-004 --reason "read the tables" --by "A. Reader"
    """
    record = Record.open()
    act = record.review(code, reason, against=not in_favour, **how)
    verdict = record.check(code).verdict
    did = "withdrew a review of" if act["stance"] == "withdrawn" else f"signed {act['stance']}"
    report(
        as_json, act | {"verdict": verdict}, lambda: line(f"{act['by']} {did} {act['target']}, which is now {verdict}.")
    )


@commands.command()
@click.argument("code", shell_complete=completion.codes)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@json_option
def promote(code: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Make a theory Active, once its condition is met.

    \b
    Example: holdsup promote THEORY-001 --dry-run
    """
    record = Record.open()
    plan = record.plan_promotion(code)
    code = plan.report.code
    if not as_json:
        printing.report(plan.report)
        line("\n", plan.diff)
    if not dry_run and not yes:
        try:
            agreed = not as_json and click.confirm("Checks may cover only part of the prose. Is all of it met?")
        except click.Abort:
            agreed = False
        if not agreed:
            raise HoldsupError(f"{code} was not promoted", "Answer y, or give --yes.")
    if not dry_run:
        record.promote(plan)

    def show() -> None:
        line(f"Nothing was changed; {code} could be promoted." if dry_run else f"{code} is promoted.")
        for question in plan.open_questions:
            line(f"It answers {question}, which is still Open.")

    data = {
        "code": code,
        "promoted": not dry_run,
        "diff": plan.diff,
        "evidence": plan.evidence,
        "open_questions": plan.open_questions,
    }
    report(as_json, data | {"report": plan.report.to_json()}, show)
