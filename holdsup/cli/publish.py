"""render and serve."""

from pathlib import Path

import click

from holdsup.cli import printing
from holdsup.cli.output import counted, json_option, line, report
from holdsup.records import Record

commands = click.Group()


@commands.command()
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="An empty folder, or one rendered before. site/ in the record, by default.",
)
@click.option(
    "--format",
    type=click.Choice(["html", "markdown"], case_sensitive=False),
    default="html",
    show_default=True,
    help="A site, or Markdown for GitHub and Obsidian.",
)
@json_option
def render(output: Path | None, format: str, as_json: bool) -> None:
    """Write the record as a static site.

    \b
    Example: holdsup render -o public
    """
    built = Record.open().render(output, format)

    def show() -> None:
        printing.problems(built.problems)
        line(
            counted(built.files, "file"),
            f": {built.written:,} written, {built.removed:,} removed. Open ",
            built.home.as_uri(),
        )

    report(as_json, built._asdict() | {"home": str(built.home)}, show)


@commands.command()
@click.option("--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 takes any free one.")
def serve(port: int) -> None:
    """Serve the site on this machine, and reload the open page after a save.

    \b
    Example: holdsup serve --port 8000
    """
    from holdsup.records.site.serving import Preview

    with Preview(Record.open(), port) as preview:
        line(f"Serving {preview.url} (Ctrl-C stops)")
        preview.watch()
