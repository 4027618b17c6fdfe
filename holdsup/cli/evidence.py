"""Commands that file evidence or act on it."""

from pathlib import Path
from typing import Any

import click

from holdsup.cli import completion
from holdsup.cli.options import (
    FILE,
    PATH,
    attach_options,
    facet_option,
    hardware_options,
    id_argument,
    input_option,
    json_option,
    kind_option,
    open_record,
    reason_option,
    stance_option,
    supersedes_option,
    target_argument,
    trust_option,
)
from holdsup.cli.output import pluralise, print_json, print_outcome
from holdsup.errors import HoldsupError

commands = click.Group()


@commands.command("import")
@click.argument("file", type=PATH)
@kind_option
@input_option
@click.option(
    "--parent", "parents", metavar="ID", multiple=True, help="An entry that it was made from. May be repeated."
)
@facet_option
@click.option("--figure", "figures", multiple=True, type=PATH, help="A figure, in SVG or PNG. May be repeated.")
@supersedes_option
@attach_options
@json_option
def import_(
    file: Path,
    kind: str | None,
    inputs: tuple[str, ...],
    parents: tuple[str, ...],
    facets: dict[str, str],
    figures: tuple[Path, ...],
    supersedes: str | None,
    attach: tuple[str, ...],
    stance: str | None,
    as_json: bool,
) -> None:
    """Store a result file as evidence. It may be JSON, JSON Lines, YAML, CSV or Parquet.

    \b
    Example: echo '{"model": "gpt2", "auc": 0.91}' > probe.json
             holdsup import probe.json --kind my-probe --attach THEORY-007
    """
    from holdsup.cli.print_details import report_filed
    from holdsup.records.actions.importing import add_figure_files, import_result, result_from_file
    from holdsup.records.actions.placement import Placement

    state = open_record().state()
    result = result_from_file(file, facets, figures={})
    add_figure_files(result, figures)
    filed = import_result(
        state, kind, result, Placement(attach, stance, supersedes), inputs, parents, file.name, facets
    )
    report_filed(state, filed, as_json)


@commands.command()
@id_argument
@target_argument
@stance_option
@click.option("--metric", metavar="NAME", help="The metric that bears on it, which is shown beside a claim.")
@json_option
def attach(id: str, target: str, stance: str | None, metric: str | None, as_json: bool) -> None:
    """Attach an entry to an item, or to one claim of a note.

    \b
    Example: holdsup attach kind:correlation NOTE-001#C3 --as informs --metric r_pair
    """
    attachment = open_record().attach(id, target, stance, metric)
    data = {
        "id": attachment.evidence,
        "target": attachment.target,
        "stance": attachment.stance,
        "metric": attachment.metric,
    }
    by_metric = f", by {attachment.metric}" if attachment.metric else ""
    print_outcome(as_json, data, f"{attachment.evidence} {attachment.stance} {attachment.target}{by_metric}.")


@commands.command()
@id_argument
@target_argument
@reason_option
@json_option
def detach(id: str, target: str, reason: str, as_json: bool) -> None:
    """Stop an entry from counting for one item or claim. It is still shown there.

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
    """Withdraw an entry as wrong, for good. Entries that were made from it go stale.

    \b
    Example: holdsup retract kind:regression --reason "the labels leaked"
    """
    from holdsup.records.actions.acts import retract

    state = open_record().state()
    id = state.entry_id(id)
    was_retracted = id in state.ledger.retractions
    act = retract(state, id, reason)
    copies = [] if was_retracted else act.get("copies", [])
    if was_retracted:
        sentence = f"{id} was already retracted: {state.staleness.reason(id)}. Nothing was written."
    else:
        with_copies = f", and so is the same result in {', '.join(copies)}" if copies else ""
        sentence = f"{id} is retracted{with_copies}. `holdsup impact {id}` shows what rested on it."
    print_outcome(as_json, {"id": id, "already": was_retracted, "copies": copies}, sentence)


@commands.command()
@id_argument
@reason_option
@json_option
def accept(id: str, reason: str, as_json: bool) -> None:
    """Keep a stale entry, by saying why the change to its inputs is harmless.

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
@click.option("--discard", is_flag=True, help="Put nothing back: declare that the files were deleted on purpose.")
@click.option("--reason", help="Why, with --discard.")
@json_option
def restore(discard: bool, reason: str | None, as_json: bool) -> None:
    """Put back deleted attachments, reviews and other files of the evidence log, with their entries.

    \b
    Example: holdsup restore
    """
    if discard != (reason is not None):
        raise HoldsupError("--discard and --reason go together", "Give both, or neither.")
    outcome = open_record().restore(reason)
    lines = [f"Restored {path}." for path in outcome.restored] + [f"Gave up {path}." for path in outcome.discarded]
    print_outcome(as_json, outcome._asdict(), "\n".join(lines) or "Nothing is lost that a copy or git could give back.")


@commands.command()
@click.argument("id", required=False, shell_complete=completion.ids)
@click.option("--stale", is_flag=True, help="Bring the whole record up to date, and say which verdicts changed.")
@trust_option
@hardware_options
@json_option
def rerun(id: str | None, stale: bool, as_json: bool, **options: Any) -> None:
    """Compute an entry again, or all that are stale, and show which numbers changed.

    \b
    Example: holdsup rerun kind:correlation
             holdsup rerun --stale
    """
    from holdsup.cli.print_runs import print_refresh, print_rerun
    from holdsup.cli.running import ask_to_run, interrupt_on_termination
    from holdsup.cli.working_folder import ignore_working_folder
    from holdsup.engine.pipeline.rerun import rerun, rerun_stale

    if stale == (id is not None):
        raise HoldsupError("rerun takes an id or --stale", "Give one of the two.")
    ignore_working_folder()
    interrupt_on_termination()
    if id is None:
        refresh = rerun_stale(open_record(), ask=ask_to_run, **options)
        if as_json:
            print_json(refresh.to_json())
        else:
            print_refresh(refresh)
        if failed := [entry.id for entry in refresh.left if entry.failed]:
            raise HoldsupError(f"{', '.join(failed)} could not be brought up to date", "Mend that, and run this again.")
        return
    reruns = rerun(open_record(), id, ask=ask_to_run, **options)
    if as_json:
        *parents, asked_for = reruns
        print_json(asked_for.to_json() | {"parents": [parent.to_json() for parent in parents]})
        return
    for repeated in reruns:
        print_rerun(repeated)


@commands.command()
@click.argument("ids", metavar="ID ID...", nargs=-1, required=True, shell_complete=completion.ids)
@json_option
def compare(ids: tuple[str, ...], as_json: bool) -> None:
    """Set entries side by side: what differs in how they were made, and each metric.

    \b
    Example: holdsup compare kind:correlation kind:regression
    """
    from holdsup.cli.print_comparison import print_comparison

    comparison = open_record().compare(*ids)
    if as_json:
        print_json(comparison.to_json())
    else:
        print_comparison(comparison)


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


@commands.command()
@id_argument
@click.argument("metric")
@click.option("--digits", type=click.IntRange(0, 15), help="Decimal places. Four significant digits, by default.")
@json_option
def cite(id: str, metric: str, digits: int | None, as_json: bool) -> None:
    """Print the Markdown link that cites a metric, with its number.

    METRIC is a name such as auc, or a part of one such as auc.low.

    \b
    Example: holdsup cite kind:count mentions
    """
    from holdsup.records.actions.citing import cite

    citation = cite(open_record().state(), id, metric, digits)
    print_outcome(as_json, citation._asdict(), citation.link)
