"""The commands demo, init and new."""

from pathlib import Path
from typing import Any

import click

from holdsup.cli import completion
from holdsup.cli.options import PATH, json_option, open_record
from holdsup.cli.output import print_heading, print_json, print_line, print_outcome
from holdsup.errors import HoldsupError

commands = click.Group()


@commands.command()
@click.argument("folder", metavar="[DIR]", default="holdsup-demo", type=PATH)
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Make an example record, run its study, and render it.

    It trains a small model on the spot, and needs no network.

    \b
    Example: holdsup demo
    """
    from holdsup.cli.print_runs import print_step
    from holdsup.cli.print_verdicts import print_board
    from holdsup.cli.running import ask_to_run
    from holdsup.cli.working_folder import ignore_working_folder
    from holdsup.engine.pipeline.studies.runner import approve_study, run_study
    from holdsup.records.actions.starting import copy_example

    ignore_working_folder()
    is_fresh_copy = copy_example(folder)
    record = open_record(folder)
    study = record.root / "study.yaml"
    if is_fresh_copy:  # its commands are ours; those in a folder that was there may be anyone's
        approve_study(record, study)
    steps = run_study(record, study, each=None if as_json else print_step, ask=ask_to_run)
    board = record.check_all()
    page = record.render().home
    if as_json:
        items = [report.to_json() for report in board.items]
        print_json({"steps": [vars(step) for step in steps], "items": items, "page": str(page)})
        return
    print_heading("Verdicts")
    print_board(board)
    print_line(f"\nOpen {page.as_uri()}\nThen try: holdsup -C {folder} check THEORY-001")


@commands.command()
@click.argument("folder", metavar="[DIR]", default=".", type=PATH)
@click.option("--agent", is_flag=True, help="Also write a skill file, from which a coding agent learns the commands.")
@click.option("--example", metavar="NAME", help="Start with theories and a ready study. There is one: real-counts.")
@json_option
def init(folder: Path, agent: bool, example: str | None, as_json: bool) -> None:
    """Start a record, leaving alone whatever is there.

    \b
    Example: holdsup init my-record
    """
    from holdsup.records import Record
    from holdsup.records.actions.starting import EXAMPLE_STUDIES, has_loose_notes

    record = Record.init(folder, example)
    data = {"root": str(record.root)}
    next_command = f"run {EXAMPLE_STUDIES[example]} --dry-run" if example else 'new theory "A title"'
    sentence = f"The record is in {record.root}. Next: holdsup {next_command}"
    if has_loose_notes(record.root) and not record.items():
        sentence += (
            "\nnote: The Markdown that is here is not read yet. To make a file an item, give it a status in its front"
            " matter, and move it to a path like record/notes.d/NOTE-001-its-name.md."
        )
    if agent:
        data["skill"] = str(record.write_skill())
        sentence = f"The skill for coding agents is {data['skill']}.\n{sentence}"
    print_outcome(as_json, data, sentence)


@commands.command()
@click.argument("scheme")
@click.argument("title", nargs=-1, required=True)
@click.option("--paper", metavar="CODE", help="The paper that a note reads.", shell_complete=completion.codes)
@click.option(
    "--source", metavar="CODE", multiple=True, help="A paper that a theory rests on.", shell_complete=completion.codes
)
@click.option("--arxiv", metavar="ID", help="A paper's arXiv id. One that the record has is refused.")
@click.option("--doi", help="A paper's DOI. One that the record has is refused.")
@click.option("--url", help="Where a paper can be found.")
@click.option("--tag", "tags", multiple=True, help="A tag, the primary one first. May be repeated.")
@click.option("--set", "settings", metavar="FIELD=VALUE", multiple=True, help="Any other field. May be repeated.")
@json_option
def new(scheme: str, title: tuple[str, ...], settings: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write a starter item from its scheme's template, and say what it still needs.

    \b
    Example: holdsup new note "A second reading" --paper LIT-001
    """
    fields = {name: list(value) if isinstance(value, tuple) else [value] for name, value in options.items() if value}
    for setting in settings:
        name, equals_sign, value = setting.partition("=")
        if not equals_sign:
            raise HoldsupError(f"'{setting}' is not a field with a value", "Write it like --set role=thesis.")
        fields.setdefault(name.strip(), []).append(value)
    record = open_record()
    item = record.new(scheme, " ".join(title), fields=fields)
    path = item.path.relative_to(record.root).as_posix()
    problems = record.lint([item.path])
    lines = [f"{item.code}  {path}", *(f"  line {problem['line']}: {problem['message']}" for problem in problems)]
    print_outcome(as_json, {"code": item.code, "path": path, "problems": problems}, "\n".join(lines))
