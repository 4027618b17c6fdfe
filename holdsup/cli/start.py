"""demo, init and new."""

from pathlib import Path

import click

from holdsup.cli import completion, printing
from holdsup.cli.output import heading, json_option, line, report
from holdsup.records import Record

commands = click.Group()


@commands.command()
@click.argument("folder", metavar="[DIR]", default="holdsup-demo", type=click.Path(path_type=Path))
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Make an example record, run its study, and render it.

    It trains a small model on the spot, and needs no network.

    \b
    Example: holdsup demo
    """
    from holdsup.cli.compute import print_step
    from holdsup.engine import run_study
    from holdsup.records.starting import copy_example

    copy_example(folder)
    record = Record.open(folder)
    steps = run_study(record, record.root / "study.yaml", each=None if as_json else print_step)
    board, page = record.check_all(), record.render().home

    def show() -> None:
        heading("Verdicts")
        printing.board(board)
        line(f"\nOpen {page.as_uri()}\nThen try: holdsup -C {folder} check THEORY-001")

    data = {
        "steps": [vars(step) for step in steps],
        "items": [item.to_json() for item in board.items],
        "page": str(page),
    }
    report(as_json, data, show)


@commands.command()
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
@json_option
def init(folder: Path, as_json: bool) -> None:
    """Start a record, leaving alone whatever is there.

    \b
    Example: holdsup init my-record
    """
    root = Record.init(folder).root
    report(as_json, {"root": str(root)}, lambda: line(f'The record is in {root}. Next: holdsup new theory "A title"'))


@commands.command()
@click.argument("scheme")
@click.argument("title", nargs=-1, required=True)
@click.option("--paper", metavar="CODE", help="The paper that a note reads.", shell_complete=completion.codes)
@click.option(
    "--source", metavar="CODE", multiple=True, help="A paper that a theory rests on.", shell_complete=completion.codes
)
@json_option
def new(scheme: str, title: tuple[str, ...], paper: str | None, source: tuple[str, ...], as_json: bool) -> None:
    """Write a starter item with the next number.

    \b
    Example: holdsup new note "A second reading" --paper LIT-001
    """
    record = Record.open()
    code, path = record.new(scheme, " ".join(title), paper, source)
    relative = path.relative_to(record.root).as_posix()
    report(as_json, {"code": code, "path": relative}, lambda: line(code, "  ", relative))
