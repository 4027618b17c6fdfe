"""The commands todo and diff."""

import click

from holdsup.cli.options import json_option, open_record
from holdsup.cli.output import print_json, print_line

commands = click.Group()


@commands.command()
@click.option("--tag", help="Only the items with this tag.")
@click.option("--scheme", help="Only the items of this scheme, such as CLAIM.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="The most tasks in each section.")
@json_option
def todo(tag: str | None, scheme: str | None, limit: int | None, as_json: bool) -> None:
    """List what to settle next, each with its reason and its next command.

    First comes what is broken, then what is ready to promote, then the undecided items by how much rests on them,
    and then the tensions. Without --limit the text fits the screen, and the JSON has everything.

    \b
    Example: holdsup todo
    """
    from holdsup.cli.print_worklist import print_worklist

    worklist = open_record().todo(tag, scheme, limit)
    if as_json:
        print_json(worklist.to_json())
    else:
        print_worklist(worklist, fit_screen=limit is None)


@commands.command()
@click.argument("ref", required=False)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "markdown", "json"], case_sensitive=False),
    default="text",
    help="markdown suits a pull request. text, by default.",
)
@json_option
def diff(ref: str | None, output_format: str, as_json: bool) -> None:
    """Say what this branch changes: verdicts, statuses, evidence and checks.

    It compares the files as they are with the commit at which the branch left REF, which is the main branch by
    default. It exits 1 when stored evidence was deleted or altered, or an accepted item stops holding.

    \b
    Example: git init -q
             git add .
             git commit -qm "Start the record"
             holdsup retract kind:correlation --reason "the counts were wrong"
             holdsup diff
    """
    changes = open_record().diff(ref)
    if as_json or output_format == "json":
        print_json(changes.to_json())
    else:
        print_line(changes.as_markdown() if output_format == "markdown" else changes.as_text())
    click.get_current_context().exit(0 if changes.ok else 1)
