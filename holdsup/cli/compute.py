"""A command for each method, made from its spec; and `run`, for studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdsup.cli import printing
from holdsup.cli.evidence import attach_options, where_options
from holdsup.cli.output import json_option, line, report, styled
from holdsup.engine.methods import METHODS
from holdsup.engine.spec import Method, Parameter, parameters
from holdsup.records import Record

if TYPE_CHECKING:
    from holdsup.engine.studies.run import StepReport

commands = click.Group()


def _parameter(parameter: Parameter) -> click.Parameter:
    """Values stay text here: the config checks them, for commands, studies and the library alike."""
    how = parameter.option
    if how.positional:
        return click.Argument([parameter.name], nargs=-1, required=parameter.required)
    if parameter.type is bool:
        return click.Option([parameter.flag], is_flag=True, help=how.help)
    default = parameter.default
    shown = (
        ""
        if parameter.required or default in (None, ())
        else ",".join(map(str, default))
        if parameter.many
        else str(default)
    )
    metavar = (
        "ID"
        if how.parent
        else "PATH"
        if how.reads and not how.hub
        else "N"
        if parameter.type in (int, float)
        else "TEXT"
    )
    text = how.help + f" One of: {', '.join(how.choices)}." * bool(how.choices) + " May be repeated." * parameter.many
    text += f"  [default: {shown}]" * bool(shown)
    return click.Option(
        [parameter.flag], multiple=parameter.many, required=parameter.required, metavar=metavar, help=text
    )


def _command(method: Method) -> click.Command:
    @attach_options
    @json_option
    def run(attach: tuple[str, ...], stance: str | None, as_json: bool, **given: Any) -> None:
        from holdsup.engine.studies.filing import compute

        record = Record.open()
        entry, computed = compute(record, method.name, attach, stance, **{k: v for k, v in given.items() if v != ()})
        data = record.show(entry.id)
        report(as_json, data | {"computed": computed}, lambda: printing.filed(data, computed))

    own = parameters(method.config).values()
    arguments = "".join(f"\n\n{p.name.upper()}: {p.option.help}" for p in own if p.option.positional)
    text = f"{method.summary}{arguments}\n\n\b\nExample: {method.example}"
    return click.command(method.name, params=list(map(_parameter, own)), help=text)(run)


for _method in METHODS.values():
    commands.add_command(_command(_method))


def print_step(step: "StepReport") -> None:
    remarks = [step.why] * (step.action == "compute")
    for words, names in (
        ("supersedes", step.superseded),
        ("attaches to", step.attached),
        ("stays detached from", step.left_detached),
    ):
        remarks += [f"{words} {', '.join(names)}"] * bool(names)
    line(
        styled(step.action.ljust(8), bold=step.action != "stored"),
        f"  {step.id or '':13}  {step.step}",
        *(f"; {r}" for r in remarks),
    )


@commands.command()
@click.argument("study", metavar="STUDY.yaml", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be computed and why, and change nothing.")
@where_options
@json_option
def run(study: Path, dry_run: bool, as_json: bool, **where: str | None) -> None:
    """Run a study's steps, skipping those that are stored.

    Example: holdsup run study.yaml --dry-run
    """
    from holdsup.engine.studies.run import run_study

    steps = run_study(Record.open(), study, dry_run, None if as_json else print_step, **where)
    report(as_json, {"steps": [vars(step) for step in steps]}, lambda: None)
