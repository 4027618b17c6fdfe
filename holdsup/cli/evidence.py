"""Commands that file evidence or act on it."""

from pathlib import Path

import click

from holdsup.cli import completion
from holdsup.cli.options import (
    FILE,
    PATH,
    attach_options,
    hardware_options,
    id_argument,
    json_option,
    open_record,
    reason_option,
    stance_option,
    target_argument,
)
from holdsup.cli.output import pluralise, print_json, print_outcome
from holdsup.errors import HoldsupError

commands = click.Group()


@commands.command("import")
@click.argument("file", type=PATH)
@click.option("--kind", required=True, help="What kind of result it is, such as my-probe. Checks ask for it by this.")
@click.option(
    "--input", "inputs", type=click.Path(), multiple=True, help="A file or folder that it depends on. May be repeated."
)
@click.option(
    "--parent", "parents", metavar="ID", multiple=True, help="An entry that it was made from. May be repeated."
)
@click.option("--facet", "facets", metavar="NAME=TEXT", multiple=True, help="A further facet. May be repeated.")
@click.option("--figure", "figures", metavar="SVG", multiple=True, type=PATH, help="A figure. May be repeated.")
@click.option(
    "--supersedes", metavar="ID", help="The entry whose place and attachments it takes.", shell_complete=completion.ids
)
@attach_options
@json_option
def import_(
    file: Path,
    kind: str,
    inputs: tuple[str, ...],
    parents: tuple[str, ...],
    facets: tuple[str, ...],
    figures: tuple[Path, ...],
    supersedes: str | None,
    attach: tuple[str, ...],
    stance: str | None,
    as_json: bool,
) -> None:
    """File a JSON or CSV result of your own as evidence.

    \b
    Example: echo '{"model": "gpt2", "auc": 0.91}' > probe.json
             holdsup import probe.json --kind my-probe --attach THEORY-007
    """
    from holdsup.cli.print_details import print_filed
    from holdsup.records.actions.filing import Placement
    from holdsup.records.actions.importing import import_result, result_from_file
    from holdsup.records.reports.details import describe_entry

    state = open_record().state()
    named_figures = {f"figure-{number}": path for number, path in enumerate(figures, 1)}
    result = result_from_file(file, _parse_facets(facets), named_figures)
    filed = import_result(state, kind, result, Placement(attach, stance, supersedes), inputs, parents, file.name)
    details = describe_entry(state, filed.entry)
    if as_json:
        print_json(details.to_json())
    else:
        print_filed(details, filed.computed)


def _parse_facets(written: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in facet for facet in written):
        raise HoldsupError("a facet needs a name and a value", "Write --facet model=gpt2.")
    return dict(facet.split("=", 1) for facet in written)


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
    attachment = open_record().attach(id, target, stance)
    data = {"id": attachment.evidence, "target": attachment.target, "stance": attachment.stance}
    print_outcome(as_json, data, f"{attachment.evidence} {attachment.stance} {attachment.target}.")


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
    act = open_record().detach(id, target, reason)
    data = {"id": act["evidence"], "target": act["target"]}
    print_outcome(as_json, data, f"{act['evidence']} is detached from {act['target']}.")


@commands.command()
@id_argument
@reason_option
@json_option
def retract(id: str, reason: str, as_json: bool) -> None:
    """Declare an entry wrong, for good; what was built on it goes stale.

    \b
    Example: holdsup retract kind:regression --reason "the labels leaked"
    """
    id = open_record().retract(id, reason)["evidence"]
    print_outcome(as_json, {"id": id}, f"{id} is retracted. `holdsup impact {id}` shows what rested on it.")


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
    record = open_record()
    id = record.entry(id).id
    changes = record.accept(id, reason)
    print_outcome(as_json, {"id": id, "accepted": changes}, f"{id} stands, though {'; '.join(changes)}.")


@commands.command()
@id_argument
@hardware_options
@json_option
def rerun(id: str, as_json: bool, **hardware: str | None) -> None:
    """Compute an entry again, stale parents first, and show each metric's difference.

    \b
    Example: holdsup rerun kind:correlation
    """
    from holdsup.cli.print_runs import print_rerun
    from holdsup.cli.working_folder import ignore_working_folder
    from holdsup.engine.pipeline.rerun import rerun

    ignore_working_folder()
    reruns = rerun(open_record(), id, **hardware)
    if as_json:
        *parents, asked_for = reruns
        print_json(asked_for.to_json() | {"parents": [parent.to_json() for parent in parents]})
        return
    for repeated in reruns:
        print_rerun(repeated)


@commands.command()
@id_argument
@click.option("--table", default="metrics", show_default=True, help="Which table; `holdsup show ID` lists them.")
@click.option("-o", "--output", required=True, type=FILE, help="A .csv, .json or .parquet file.")
@json_option
def export(id: str, table: str, output: Path, as_json: bool) -> None:
    """Write one table of an entry as CSV, JSON or Parquet.

    \b
    Example: holdsup export kind:correlation --table points -o points.csv
    """
    rows = open_record().export(id, output, table)
    print_outcome(as_json, {"path": str(output), "rows": rows}, f"Wrote {pluralise(rows, 'row')} to {output}.")
