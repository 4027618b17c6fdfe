"""The commands check, review, dismiss, adopt and promote."""

from typing import Any

import click

from holdsup.cli import completion
from holdsup.cli.options import code_argument, id_argument, json_option, open_record, reason_option
from holdsup.cli.output import print_json, print_line, print_outcome
from holdsup.errors import HoldsupError

commands = click.Group()


@commands.command()
@click.argument("codes", metavar="[CODE]...", nargs=-1, shell_complete=completion.codes)
@json_option
def check(codes: tuple[str, ...], as_json: bool) -> None:
    """Say which conditions are met, and why.

    Given codes, it reports on each, and exits with 0 only when all are met. Without a code, it lists every verdict.
    It then exits with 1 only when an accepted item does not hold, or a file that could hide a condition is faulty.

    \b
    Example: holdsup check
    """
    from holdsup.cli.print_verdicts import print_board, print_report

    board = open_record().check_all(codes)
    if as_json:
        print_json({"items": [report.to_json() for report in board.items], "problems": board.problems})
    elif not codes:
        print_board(board)
    else:
        for index, report in enumerate(board.items):
            if index > 0:
                print_line()
            print_report(report)
    passed = all(report.verdict == "met" for report in board.items) if codes else board.ok
    click.get_current_context().exit(0 if passed else 1)


@commands.command()
@code_argument
@click.option("--reason", required=True, help="What you saw, and why you sign.")
@click.option("--clause", help="Which review clause, where there are several.")
@click.option("--for/--against", "in_favour", default=True, help="Sign for it (the default) or against it.")
@click.option("--withdraw", is_flag=True, help="Withdraw your own review.")
@click.option("--by", metavar="NAME", help="Who signs. git's user.name, by default.")
@json_option
def review(code: str, reason: str, in_favour: bool, as_json: bool, **options: Any) -> None:
    """Record a person's review of an item, for a condition that no number can settle.

    \b
    Example: holdsup review THEORY-004 --reason "read the tables" --by "A. Reader"
    """
    record = open_record()
    act = record.review(code, reason, against=not in_favour, **options)
    verdict = record.check(code).verdict
    deed = {"for": "signed in favour of", "against": "signed against", "withdrawn": "withdrew a review of"}[
        act["stance"]
    ]
    print_outcome(as_json, {**act, "verdict": verdict}, f"{act['by']} {deed} {act['target']}, which is now {verdict}.")


@commands.command()
@id_argument
@code_argument
@reason_option
@json_option
def dismiss(id: str, code: str, reason: str, as_json: bool) -> None:
    """Say why an entry's objection to an item does not count. The entry stays attached.

    \b
    Example: holdsup attach kind:count THEORY-001 --as contests
             holdsup dismiss kind:count THEORY-001 --reason "it counts another corpus"
    """
    record = open_record()
    dismissed = record.dismiss(id, code, reason)
    report = record.check(code)
    sentence = f"Dismissed: {'; '.join(dismissed)}. {report.code} is now {report.verdict}."
    print_outcome(as_json, {"code": report.code, "dismissed": dismissed, "verdict": report.verdict}, sentence)


@commands.command()
@code_argument
@click.option("--from", "former_code", metavar="CODE", help="The code that it had, if that has changed too.")
@reason_option
@json_option
def adopt(code: str, former_code: str | None, reason: str, as_json: bool) -> None:
    """Say that evidence attached under another title or code belongs to this item.

    \b
    Example: sed -i.bak 's/^title: .*/title: Counts go with linearity/' record/theory.d/THEORY-001.md
             holdsup adopt THEORY-001 --reason "only the title changed"
    """
    record = open_record()
    ids = record.adopt(code, reason, former_code)
    report = record.check(code)
    sentence = f"{report.code} has adopted {', '.join(ids) or 'its acts'}, and is now {report.verdict}."
    print_outcome(as_json, {"code": report.code, "adopted": ids, "verdict": report.verdict}, sentence)


@commands.command()
@code_argument
@click.option(
    "--despite", metavar="REASON", help="Why it may rest on an item that was given up, or is not yet accepted."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@json_option
def promote(code: str, despite: str | None, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Accept an item whose condition is met: a theory becomes Active, and a question Answered.

    \b
    Example: holdsup new question "Does the demo run?" --set promote_when="Someone has seen its site."
             holdsup review QUESTION-002 --reason "I opened the site" --by "A. Reader"
             holdsup promote QUESTION-002 --dry-run
    """
    from holdsup.cli.print_verdicts import print_report

    record = open_record()
    plan = record.plan_promotion(code, despite)
    code = plan.report.code
    if not as_json:
        print_report(plan.report, with_next_step=False)
        print_line("\n", plan.diff)
    if not dry_run:
        can_ask = not as_json
        if not yes and not (can_ask and _user_agrees()):
            raise HoldsupError(f"{code} was not promoted", "Answer y, or give --yes.")
        record.promote(plan)
    if as_json:
        data = {
            "code": code,
            "promoted": not dry_run,
            "status": plan.status,
            "despite": plan.despite,
            "diff": plan.diff,
            "evidence": plan.evidence,
            "open_questions": plan.open_questions,
            "report": plan.report.to_json(),
        }
        print_json(data)
        return
    print_line(f"Nothing was changed; {code} could be promoted." if dry_run else f"{code} is promoted.")
    if despite is not None and plan.despite is None:
        print_line("It rests on nothing unsettled, so the reason given with --despite is not kept.")
    for question in plan.open_questions:
        print_line(f"It answers {question}, which is still Open. `holdsup check {question}` says what that needs.")


def _user_agrees() -> bool:
    try:
        return click.confirm("The checks may cover only part of promote_when. Is all of it met?")
    except click.Abort:
        return False
