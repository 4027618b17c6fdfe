"""Commands that read the record. Only `lint --fix` changes anything in it."""

from collections.abc import Sequence
from pathlib import Path

import click

from holdsup.cli import completion
from holdsup.cli.options import FILE, code_argument, json_option, name_argument, open_record
from holdsup.cli.output import (
    bold,
    pluralise,
    print_json,
    print_line,
    print_outcome,
    print_problems,
    print_table,
    shorten,
)
from holdsup.errors import HoldsupError
from holdsup.records.text.claims import LEVELS

commands = click.Group()


@commands.command("list")
@click.argument("scheme_argument", metavar="[SCHEME]", required=False)
@click.option("--scheme", help="Only this scheme, such as theory.")
@click.option("--status", help="Only items with this status.")
@click.option("--tag", help="Only items with this tag.")
@click.option("--evidence", is_flag=True, help="List the evidence instead.")
@click.option("--kind", help="List the evidence of this kind.")
@json_option
def list_(
    scheme_argument: str | None,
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
    scheme = scheme_argument or scheme
    if evidence or kind:
        if scheme or status or tag:
            raise HoldsupError("evidence has no scheme, status or tag", "Filter it with --kind.")
        _list_evidence(kind, as_json)
        return
    items = open_record().items(scheme, status, tag)
    if as_json:
        print_json({"items": items})
    else:
        print_table([(item["code"], item["status"], shorten(item["title"])) for item in items], if_empty="No items.")


def _list_evidence(kind: str | None, as_json: bool) -> None:
    from holdsup.cli.print_details import print_entries
    from holdsup.records.reports.details import as_dicts, list_entries

    entries = list_entries(open_record().state(), kind)
    if as_json:
        print_json({"evidence": as_dicts(entries)})
    else:
        print_entries(entries)


@commands.command()
@name_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show an item, a claim or an entry.

    \b
    Example: holdsup show NOTE-001
    """
    from holdsup.cli.print_details import print_claim, print_entry, print_item
    from holdsup.records.reports.details import ClaimDetails, EntryDetails, describe

    state = open_record().state()
    details = describe(state, name)
    if isinstance(details, EntryDetails) and "version" in details.provenance:
        from holdsup.engine.pipeline.registry import version_drift

        details.drift.extend(version_drift(details.provenance))
    if as_json:
        print_json(details.to_json())
    elif isinstance(details, EntryDetails):
        print_entry(state, details)
    elif isinstance(details, ClaimDetails):
        print_claim(details)
    else:
        print_item(details)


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
    marks = ("", "") if as_json else ("«", "»")
    results = open_record().search(" ".join(text), limit, marks)
    if as_json:
        print_json({"results": results})
        return
    for result in results:
        print_line(bold(result["code"]), f"  {result['status']}  {shorten(result['title'])}\n    {result['excerpt']}")
    if not results:
        print_line("Nothing matches.")


@commands.command()
@code_argument
@json_option
def backlinks(code: str, as_json: bool) -> None:
    """List what refers to an item, with the citing sentence.

    \b
    Example: holdsup backlinks LIT-001
    """
    links = open_record().backlinks(code)
    if as_json:
        print_json({"backlinks": links})
        return
    rows = [
        (link["code"], link["status"], link["relation"], link["context"] or shorten(link["title"])) for link in links
    ]
    print_table(rows, if_empty="No backlinks.")


@commands.command()
@click.argument("code", required=False, shell_complete=completion.codes)
@click.option("--level", help=f"Only one level: {', '.join(LEVELS)}.")
@json_option
def claims(code: str | None, level: str | None, as_json: bool) -> None:
    """List claims: all, a note's, or those that a theory's sources offer.

    \b
    Example: holdsup claims THEORY-001 --level strong
    """
    from holdsup.records.graph.claims import claims_bearing_on

    found = claims_bearing_on(open_record().state().graph, code, level)
    if as_json:
        print_json({"claims": [claim._asdict() for claim in found]})
    else:
        from holdsup.cli.print_details import print_claims

        print_claims(found)


@commands.command()
@name_argument
@json_option
def impact(name: str, as_json: bool) -> None:
    """List what depends on an item or an entry, and through what.

    \b
    Example: holdsup impact LIT-001
    """
    dependants = open_record().impact(name)
    if as_json:
        print_json({"impact": dependants})
        return
    rows = [(row["code"], row["status"], _format_path(row["path"], row["relations"])) for row in dependants]
    print_table(rows, if_empty="Nothing rests on it.")


def _format_path(names: Sequence[str], relations: Sequence[str]) -> str:
    start, *further = names
    steps = [f" ←{relation}─ {name}" for relation, name in zip(relations, further, strict=True)]
    return start + "".join(steps)


@commands.command()
@click.argument("centre", metavar="[CODE-or-ID]", required=False, shell_complete=completion.codes_and_ids)
@click.option("--depth", default=1, type=click.IntRange(0), show_default=True, help="Steps from the centre.")
@click.option(
    "--format",
    type=click.Choice(["json", "graphml", "dot"], case_sensitive=False),
    help="By default the file's ending, or json.",
)
@click.option("-o", "--output", type=FILE, help="Write it to this file.")
@json_option
def graph(centre: str | None, depth: int, format: str | None, output: Path | None, as_json: bool) -> None:
    """Export the links between items, or those around one, as JSON, GraphML or DOT.

    \b
    Example: holdsup graph THEORY-001 --depth 2 --format dot
    """
    from holdsup.files import write_atomically

    if as_json and not output and format not in (None, "json"):
        raise HoldsupError(f"--json and --format {format} disagree", "Give one, or write to a file with -o.")
    network = open_record().network(centre, depth)
    if output is None:
        click.echo(network.as_text(format or "json").encode(), nl=False)  # UTF-8, whatever the terminal takes
        return
    ending = output.suffix.lower().removeprefix(".")
    format_by_ending = "dot" if ending == "gv" else ending
    write_atomically(output, network.as_text(format or format_by_ending).encode())
    data = {"path": str(output), "nodes": len(network.nodes), "edges": len(network.edges)}
    print_outcome(as_json, data, f"Wrote {len(network.nodes):,} nodes and {len(network.edges):,} edges to {output}.")


@commands.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path())
@click.option("--fix", is_flag=True, help="First bring the numbers cited in prose up to date.")
@json_option
def lint(files: tuple[str, ...], fix: bool, as_json: bool) -> None:
    """Find broken rules, codes and links, bad checks, and cited numbers that are out of date.

    Given files, folders or codes, it reports only what is wrong in those.

    \b
    Example: holdsup lint
    """

    if fix and files:
        raise HoldsupError("--fix works on the whole record", "Leave out the file names, or --fix.")
    record = open_record()
    fixed = record.fix_numbers() if fix else []
    problems, warnings, skipped = record.lint_report(files)
    notes = [f"{path} is not a file that the record reads." for path in skipped] if files else record.uncommitted()
    if as_json:
        data: dict[str, object] = {"problems": problems}
        if warnings:
            data["warnings"] = warnings
        if fix:
            data["fixed"] = [link._asdict() for link in fixed]
        if notes:
            data["notes"] = notes
        print_json(data)
    else:
        for link in fixed:
            print_line(bold(f"{link.path}:{link.line}:"), f" {link.before} is now {link.after}, from {link.id}")
        print_problems([{**warning, "message": f"warning: {warning['message']}"} for warning in warnings])
        print_problems(problems)
        for note in notes:
            print_line("note: ", note)
        count = pluralise(len(problems), "problem") if problems else "No problems"
        print_line(f"{count}, and {pluralise(len(warnings), 'warning')}." if warnings else f"{count}.")
    click.get_current_context().exit(1 if problems else 0)
