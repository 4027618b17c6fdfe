"""Commands that read the record and change nothing in it."""

from pathlib import Path

import click

from holdsup.cli import completion, printing
from holdsup.cli.output import brief, counted, json_option, line, report, styled, table
from holdsup.errors import HoldsupError
from holdsup.files import write_atomically
from holdsup.records import Record
from holdsup.records.text.claims import LEVELS

commands = click.Group()


@commands.command("list")
@click.argument("named", metavar="[SCHEME]", required=False)
@click.option("--scheme", help="Only this scheme, such as theory.")
@click.option("--status", help="Only items with this status.")
@click.option("--tag", help="Only items with this tag.")
@click.option("--evidence", is_flag=True, help="List the evidence instead.")
@click.option("--kind", help="List the evidence of this kind.")
@json_option
def list_(
    named: str | None,
    scheme: str | None,
    status: str | None,
    tag: str | None,
    evidence: bool,
    kind: str | None,
    as_json: bool,
) -> None:
    """List items, or evidence.

    \b
    Example: holdsup list theory --status Proposed
    """
    if not evidence and not kind:
        items = Record.open().items(named or scheme, status, tag)
        rows = ((item["code"], item["status"], brief(item["title"])) for item in items)
        report(as_json, {"items": items}, lambda: table(rows, empty="No items."))
        return
    if named or scheme or status or tag:
        raise HoldsupError("evidence has no scheme, status or tag", "Filter it with --kind.")
    entries = Record.open().evidence(kind)
    report(as_json, {"evidence": entries}, lambda: printing.entries(entries))


@commands.command()
@click.argument("name", metavar="CODE-or-ID", shell_complete=completion.codes_and_ids)
@json_option
def show(name: str, as_json: bool) -> None:
    """Show an item, a claim or an entry.

    \b
    Example: holdsup show NOTE-001
    """
    data = Record.open().show(name)
    if "provenance" in data:
        from holdsup.engine.pipeline.filing import newer_version

        data["drift"] += newer_version(data["provenance"])
        report(as_json, data, lambda: printing.entry(data))
    elif "claim" in data:
        report(as_json, data, lambda: printing.claim(data))
    else:
        report(as_json, data, lambda: printing.item(data))


@commands.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("text", nargs=-1, required=True)
@click.option("--limit", default=10, type=click.IntRange(1, 10**6), show_default=True, help="The most results.")
@json_option
def search(text: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search the full text, best match first.

    Double quotes hold a phrase together; nothing else is syntax.

    \b
    Example: holdsup search linear relation
    """
    found = Record.open().search(" ".join(text), limit, ("", "") if as_json else ("«", "»"))

    def show() -> None:
        for row in found:
            line(styled(row["code"], bold=True), f"  {row['status']}  {brief(row['title'])}\n    {row['excerpt']}")
        if not found:
            line("Nothing matches.")

    report(as_json, {"results": found}, show)


@commands.command()
@click.argument("code", shell_complete=completion.codes)
@json_option
def backlinks(code: str, as_json: bool) -> None:
    """List what refers to an item, with the citing sentence.

    \b
    Example: holdsup backlinks LIT-001
    """
    found = Record.open().backlinks(code)
    rows = ((row["code"], row["status"], row["relation"], row["context"] or brief(row["title"])) for row in found)
    report(as_json, {"backlinks": found}, lambda: table(rows, empty="No backlinks."))


@commands.command()
@click.argument("code", required=False, shell_complete=completion.codes)
@click.option("--level", help=f"Only one level: {', '.join(LEVELS)}.")
@json_option
def claims(code: str | None, level: str | None, as_json: bool) -> None:
    """List claims: all, a note's, or those that a theory's sources offer.

    \b
    Example: holdsup claims THEORY-001 --level strong
    """
    found = Record.open().claims(code, level)
    report(as_json, {"claims": found}, lambda: printing.claims(found))


@commands.command()
@click.argument("name", metavar="CODE-or-ID", shell_complete=completion.codes_and_ids)
@json_option
def impact(name: str, as_json: bool) -> None:
    """List what rests on an item or an entry, with the path.

    \b
    Example: holdsup impact LIT-001
    """
    found = Record.open().impact(name)
    rows = ((row["code"], row["status"], printing.path(row["path"], row["relations"])) for row in found)
    report(as_json, {"impact": found}, lambda: table(rows, empty="Nothing rests on it."))


@commands.command()
@click.argument("centre", metavar="[CODE-or-ID]", required=False, shell_complete=completion.codes_and_ids)
@click.option("--depth", default=1, type=click.IntRange(0), show_default=True, help="Steps from the centre.")
@click.option(
    "--format",
    type=click.Choice(["json", "graphml", "dot"], case_sensitive=False),
    help="By default the file's ending, or json.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write it to this file.")
@json_option
def graph(centre: str | None, depth: int, format: str | None, output: Path | None, as_json: bool) -> None:
    """Export the graph, or a neighbourhood, as JSON, GraphML or DOT.

    \b
    Example: holdsup graph THEORY-001 --depth 2 --format dot
    """
    if as_json and not output and format not in (None, "json"):
        raise HoldsupError(f"--json and --format {format} disagree", "Give one, or write to a file with -o.")
    network = Record.open().network(centre, depth)
    text = network.as_text(format or (output.suffix.lower()[1:].replace("gv", "dot") if output else "json"))
    if not output:
        click.echo(text.encode(), nl=False)  # UTF-8 whatever the terminal takes
        return
    write_atomically(output, text.encode())
    sizes = {"nodes": len(network.nodes), "edges": len(network.edges)}
    report(
        as_json,
        {"path": str(output), **sizes},
        lambda: line(f"Wrote {sizes['nodes']:,} nodes and {sizes['edges']:,} edges to {output}."),
    )


@commands.command()
@json_option
def lint(as_json: bool) -> None:
    """Report unreadable items, dangling codes, bad checks and cited numbers that no longer match.

    \b
    Example: holdsup lint
    """
    found = Record.open().lint()

    def show() -> None:
        printing.problems(found)
        line(f"{counted(len(found), 'problem')}." if found else "No problems.")

    report(as_json, {"problems": found}, show)
    click.get_current_context().exit(1 if found else 0)
