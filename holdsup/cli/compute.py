"""The commands exec and run. methods.py makes the other commands that compute."""

from pathlib import Path
from typing import Any

import click

from holdsup.cli.options import (
    PATH,
    attach_options,
    facet_option,
    hardware_options,
    input_option,
    json_option,
    kind_option,
    open_record,
    supersedes_option,
    trust_option,
)
from holdsup.cli.output import print_json

commands = click.Group()


@commands.command("exec", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
@kind_option
@click.option(
    "--result",
    "results",
    type=click.Path(),
    multiple=True,
    required=True,
    help="A file that the command writes: numbers, as for import, or a figure in SVG or PNG. May be repeated.",
)
@input_option
@facet_option
@click.option("--again", is_flag=True, help="Make a further run, even if nothing has changed. Both count.")
@supersedes_option
@attach_options
@json_option
def exec_(command: tuple[str, ...], results: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run a command of your own, find which files it reads, and store its results as evidence.

    \b
    Example: holdsup exec --kind word-pairs --result pairs.json -- python scripts/count_pairs.py
    """
    from holdsup.cli.print_details import report_filed
    from holdsup.cli.running import interrupt_on_termination
    from holdsup.engine.pipeline.scripts.request import run_script

    interrupt_on_termination()
    record = open_record()
    filed = run_script(record, command, results, output_to_stderr=as_json, **options)
    report_filed(record.state(), filed, as_json)


@commands.command()
@click.argument("study", metavar="STUDY.yaml", type=PATH)
@click.option("--dry-run", is_flag=True, help="Say what would be computed, why, and at what cost. Change nothing.")
@click.option("--jobs", type=click.IntRange(1), help="The most commands to run side by side. One a core, by default.")
@trust_option
@hardware_options
@json_option
def run(study: Path, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Run the experiments that a study file lists, except those whose results are up to date.

    \b
    Example: holdsup run study.yaml --dry-run
    """
    from holdsup.cli.print_estimates import print_total_estimate
    from holdsup.cli.print_runs import print_step
    from holdsup.cli.running import ask_to_run, interrupt_on_termination
    from holdsup.cli.working_folder import ignore_working_folder
    from holdsup.engine.pipeline.studies.estimates import total_estimate
    from holdsup.engine.pipeline.studies.runner import run_study

    ignore_working_folder()
    interrupt_on_termination()
    steps = run_study(open_record(), study, dry_run, each=None if as_json else print_step, ask=ask_to_run, **options)
    estimates = [step.estimate for step in steps if step.estimate]
    total = total_estimate(estimates) if estimates else None
    if as_json:
        print_json({"steps": [vars(step) for step in steps], "estimate": total})
    elif total:
        print_total_estimate(total)
