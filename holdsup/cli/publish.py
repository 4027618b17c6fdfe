"""The commands render and serve."""

from pathlib import Path

import click

from holdsup.cli.options import PATH, json_option, open_record
from holdsup.cli.output import pluralise, print_json, print_line, print_problems

commands = click.Group()


@commands.command()
@click.option(
    "-o",
    "--output",
    metavar="DIR",
    type=PATH,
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

    site = open_record().render(output, format)
    if as_json:
        print_json(site._asdict() | {"home": str(site.home)})
        return
    print_problems(site.problems)
    changes = f"{site.written:,} written, {site.removed:,} removed"
    print_line(f"{pluralise(site.files, 'file')}: {changes}. Open {site.home.as_uri()}")


@commands.command()
@click.option("--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 takes any free one.")
def serve(port: int) -> None:
    """Serve the site on this machine, and reload the open page after a save.

    \b
    Example: holdsup serve --port 8000
    """
    from holdsup.records.site.serving import Preview

    with Preview(open_record(), port) as preview:
        print_line(f"Serving {preview.url} (Ctrl-C stops)")
        preview.watch()
