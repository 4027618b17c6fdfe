"""Commands that file evidence or act on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from holdsup.cli import printing
from holdsup.cli.output import counted, json_option, line, report, styled, table
from holdsup.errors import HoldsupError
from holdsup.metrics import short
from holdsup.records import Record
from holdsup.records.evidence.log import STANCES
from holdsup.records.graph import queries

commands = click.Group()
reason_option = click.option("--reason", required=True, help="Why, for whoever reads the record later.")
stance_option = click.option(
    "--as",
    "stance",
    type=click.Choice(STANCES, case_sensitive=False),
    help="How it bears on the target. informs, by default.",
)


def attach_options(command: Callable[..., None]) -> Any:
    attach = click.option(
        "--attach", metavar="TARGET", multiple=True, help="Attach the result to this item or claim. May be repeated."
    )
    return attach(stance_option(command))


def where_options(command: Callable[..., None]) -> Any:
    cluster = click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, for the methods that can use one.")
    return click.option("--device", help="cpu, cuda or cuda:N, for the methods that run a model.")(cluster(command))


@commands.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--kind", required=True, help="What kind of result it is, such as my-probe. Checks ask for it by this.")
@click.option(
    "--input", "inputs", metavar="PATH", multiple=True, help="A file or folder that it depends on. May be repeated."
)
@click.option(
    "--parent", "parents", metavar="ID", multiple=True, help="An entry that it was made from. May be repeated."
)
@click.option("--facet", "facets", metavar="NAME=TEXT", multiple=True, help="A further facet. May be repeated.")
@click.option(
    "--figure",
    "figures",
    metavar="SVG",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A figure. May be repeated.",
)
@click.option("--supersedes", metavar="ID", help="The entry whose place and attachments it takes.")
@attach_options
@json_option
def import_(
    file: Path,
    kind: str,
    facets: tuple[str, ...],
    figures: tuple[Path, ...],
    attach: tuple[str, ...],
    stance: str | None,
    as_json: bool,
    **more: Any,
) -> None:
    """File a JSON or CSV result of your own as evidence.

    \b
    Example: holdsup import probe.json --kind my-probe --input probe.py --attach THEORY-001
    """
    record = Record.open()
    if not all("=" in facet for facet in facets):
        raise HoldsupError("a facet needs a name and a value", "Write --facet model=gpt2.")
    with record.batch():
        state = record.state()
        for target in attach:
            queries.target(state.graph, target)
        before, drawn = set(state.entries), {f"figure-{n}": path for n, path in enumerate(figures, 1)}
        entry = record.import_file(file, kind, dict(facet.split("=", 1) for facet in facets), figures=drawn, **more)
        for target in attach:
            record.attach(entry.id, target, stance)
    data = record.show(entry.id)
    report(as_json, data, lambda: printing.filed(data, entry.id not in before))


@commands.command()
@click.argument("id")
@click.argument("target")
@stance_option
@json_option
def attach(id: str, target: str, stance: str | None, as_json: bool) -> None:
    """Attach an entry to an item, or to one claim of a note.

    Example: holdsup attach ev-3fa9c2d17b NOTE-001#C1 --as supports
    """
    done = Record.open().attach(id, target, stance)
    data = {"id": done.evidence, "target": done.target, "stance": done.stance}
    report(as_json, data, lambda: line(f"{done.evidence} {done.stance} {done.target}."))


@commands.command()
@click.argument("id")
@click.argument("target")
@reason_option
@json_option
def detach(id: str, target: str, reason: str, as_json: bool) -> None:
    """Stop an entry counting for one target; it stays on the page.

    Example: holdsup detach ev-3fa9c2d17b THEORY-001 --reason "another question"
    """
    act = Record.open().detach(id, target, reason)
    report(
        as_json,
        {"id": act["evidence"], "target": act["target"]},
        lambda: line(f"{act['evidence']} is detached from {act['target']}."),
    )


@commands.command()
@click.argument("id")
@reason_option
@json_option
def retract(id: str, reason: str, as_json: bool) -> None:
    """Declare an entry wrong, for good; what was built on it goes stale.

    Example: holdsup retract ev-3fa9c2d17b --reason "the labels leaked"
    """
    name = Record.open().retract(id, reason)["evidence"]
    report(
        as_json, {"id": name}, lambda: line(f"{name} is retracted. `holdsup impact {name}` shows what rested on it.")
    )


@commands.command()
@click.argument("id")
@reason_option
@json_option
def accept(id: str, reason: str, as_json: bool) -> None:
    """Declare harmless the change that made an entry stale.

    Example: holdsup accept ev-3fa9c2d17b --reason "only a comment changed"
    """
    record = Record.open()
    changes, name = record.accept(id, reason), record.entry(id).id
    report(as_json, {"id": name, "accepted": changes}, lambda: line(f"{name} stands, though {'; '.join(changes)}."))


@commands.command()
@click.argument("id")
@where_options
@json_option
def rerun(id: str, as_json: bool, **where: str | None) -> None:
    """Compute an entry again, stale parents first, and show each metric's difference.

    Example: holdsup rerun ev-3fa9c2d17b
    """
    from holdsup.engine.studies.filing import rerun

    done = rerun(Record.open(), id, **where)

    def show() -> None:
        for each in done:
            line(styled(each.entry.id, bold=True), f" supersedes {each.old.id} ({each.entry.kind})")
            rows = [
                (
                    d.metric,
                    *(short(m.value) if m else "absent" for m in d[1:]),
                    "same" if d.before == d.after else "changed" if d.change is None else f"{d.change:+.3g}",
                )
                for d in each.differences
            ]
            table([("metric", "before", "after", "difference"), *rows], "  ")

    *parents, last = [
        {
            "id": each.entry.id,
            "supersedes": each.old.id,
            "differences": {
                d.metric: {
                    "before": d.before and d.before.value,
                    "after": d.after and d.after.value,
                    "difference": d.change,
                }
                for d in each.differences
            },
        }
        for each in done
    ]
    report(as_json, last | {"parents": parents}, show)


@commands.command()
@click.argument("id")
@click.option(
    "--table", "name", default="metrics", show_default=True, help="Which table; `holdsup show ID` lists them."
)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path, dir_okay=False),
    help="A .csv, .json or .parquet file.",
)
@json_option
def export(id: str, name: str, output: Path, as_json: bool) -> None:
    """Write one table of an entry as CSV, JSON or Parquet.

    Example: holdsup export ev-3fa9c2d17b --table points -o points.csv
    """
    rows = Record.open().export(id, output, name)
    report(as_json, {"path": str(output), "rows": rows}, lambda: line(f"Wrote {counted(rows, 'row')} to {output}."))
