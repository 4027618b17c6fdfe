"""Commands that file evidence or act on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from holdsup.cli import completion, printing
from holdsup.cli.output import counted, json_option, line, report
from holdsup.errors import HoldsupError
from holdsup.records import Record
from holdsup.records.evidence.log import STANCES
from holdsup.records.graph import queries

commands = click.Group()
id_argument = click.argument("id", shell_complete=completion.ids)
target_argument = click.argument("target", shell_complete=completion.codes)
reason_option = click.option("--reason", required=True, help="Why, for whoever reads the record later.")
stance_option = click.option(
    "--as",
    "stance",
    type=click.Choice(STANCES, case_sensitive=False),
    help="How it bears on the target. informs, by default.",
)


def attach_options(command: Callable[..., None]) -> Any:
    attach = click.option(
        "--attach",
        metavar="TARGET",
        multiple=True,
        help="Attach the result to this item or claim. May be repeated.",
        shell_complete=completion.codes,
    )
    return attach(stance_option(command))


def where_options(command: Callable[..., None]) -> Any:
    cluster = click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, for the methods that can use one.")
    return click.option("--device", help="cpu, cuda or cuda:N, for the methods that run a model.")(cluster(command))


@commands.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--kind", required=True, help="What kind of result it is, such as my-probe. Checks ask for it by this.")
@click.option(
    "--input", "inputs", type=click.Path(), multiple=True, help="A file or folder that it depends on. May be repeated."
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
@click.option(
    "--supersedes", metavar="ID", help="The entry whose place and attachments it takes.", shell_complete=completion.ids
)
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
    Example: echo '{"model": "gpt2", "auc": 0.91}' > probe.json
             holdsup import probe.json --kind my-probe --attach THEORY-007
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
@id_argument
@target_argument
@stance_option
@json_option
def attach(id: str, target: str, stance: str | None, as_json: bool) -> None:
    """Attach an entry to an item, or to one claim of a note.

    \b
    Example: holdsup attach kind:correlation NOTE-001#C3 --as informs
    """
    done = Record.open().attach(id, target, stance)
    data = {"id": done.evidence, "target": done.target, "stance": done.stance}
    report(as_json, data, lambda: line(f"{done.evidence} {done.stance} {done.target}."))


@commands.command()
@id_argument
@target_argument
@reason_option
@json_option
def detach(id: str, target: str, reason: str, as_json: bool) -> None:
    """Stop an entry counting for one target; it stays on the page.

    \b
    Example: holdsup detach kind:correlation QUESTION-001 --reason "another question"
    """
    act = Record.open().detach(id, target, reason)
    report(
        as_json,
        {"id": act["evidence"], "target": act["target"]},
        lambda: line(f"{act['evidence']} is detached from {act['target']}."),
    )


@commands.command()
@id_argument
@reason_option
@json_option
def retract(id: str, reason: str, as_json: bool) -> None:
    """Declare an entry wrong, for good; what was built on it goes stale.

    \b
    Example: holdsup retract kind:regression --reason "the labels leaked"
    """
    name = Record.open().retract(id, reason)["evidence"]
    report(
        as_json, {"id": name}, lambda: line(f"{name} is retracted. `holdsup impact {name}` shows what rested on it.")
    )


@commands.command()
@id_argument
@reason_option
@json_option
def accept(id: str, reason: str, as_json: bool) -> None:
    """Declare harmless the change that made an entry stale.

    \b
    Example: echo '{"auc": 0.91}' > probe.json
             holdsup import probe.json --kind my-probe --input study.yaml
             echo '# a comment' >> study.yaml
             holdsup accept kind:my-probe --reason "only a comment changed"
    """
    record = Record.open()
    changes, name = record.accept(id, reason), record.entry(id).id
    report(as_json, {"id": name, "accepted": changes}, lambda: line(f"{name} stands, though {'; '.join(changes)}."))


@commands.command()
@id_argument
@where_options
@json_option
def rerun(id: str, as_json: bool, **where: str | None) -> None:
    """Compute an entry again, stale parents first, and show each metric's difference.

    \b
    Example: holdsup rerun kind:correlation
    """
    from holdsup.engine.pipeline.filing import rerun

    done = rerun(Record.open(), id, **where)

    def show() -> None:
        for each in done:
            printing.differences(each)

    *parents, last = (each.to_json() for each in done)
    report(as_json, last | {"parents": parents}, show)


@commands.command()
@id_argument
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

    \b
    Example: holdsup export kind:correlation --table points -o points.csv
    """
    rows = Record.open().export(id, output, name)
    report(as_json, {"path": str(output), "rows": rows}, lambda: line(f"Wrote {counted(rows, 'row')} to {output}."))
