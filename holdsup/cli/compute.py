"""The command that runs a study. methods.py makes the other commands that compute."""

from pathlib import Path

import click

from holdsup.cli.options import PATH, hardware_options, json_option, open_record
from holdsup.cli.output import print_json

commands = click.Group()


@commands.command()
@click.argument("study", metavar="STUDY.yaml", type=PATH)
@click.option("--dry-run", is_flag=True, help="Say what would be computed and why, and change nothing.")
@hardware_options
@json_option
def run(study: Path, dry_run: bool, as_json: bool, **hardware: str | None) -> None:
    """Run a study's steps, skipping those that are stored.

    \b
    Example: holdsup run study.yaml --dry-run
    """
    from holdsup.cli.print_runs import print_step
    from holdsup.cli.working_folder import ignore_working_folder
    from holdsup.engine.pipeline.study_runner import run_study

    ignore_working_folder()
    steps = run_study(open_record(), study, dry_run, each=None if as_json else print_step, **hardware)
    if as_json:
        print_json({"steps": [vars(step) for step in steps]})
