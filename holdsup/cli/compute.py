"""A command for each method, made from its spec; and `run`, for studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdsup.cli import completion, printing
from holdsup.cli.evidence import attach_options, where_options
from holdsup.cli.output import json_option, line, report, styled
from holdsup.engine.pipeline.registry import METHODS
from holdsup.engine.spec import Method, Option, Parameter, parameters
from holdsup.records import Record

if TYPE_CHECKING:
    from holdsup.engine.pipeline.run import StepReport

commands = click.Group()


def _parameter(parameter: Parameter) -> click.Parameter:
    """Values stay text here: the config checks them, for commands, studies and the library alike."""
    how = parameter.option
    if how.positional:
        return click.Argument([parameter.name], nargs=-1, required=parameter.required, shell_complete=_completer(how))
    if parameter.type is bool:
        return click.Option([parameter.flag], is_flag=True, help=how.help)
    sentences = [how.help]
    if how.choices:
        sentences.append(f"One of: {', '.join(how.choices)}.")
    if parameter.many:
        sentences.append("May be repeated.")
    if not parameter.required and (defaults := parameter.as_list(parameter.default)):
        sentences.append(f" [default: {','.join(map(str, defaults))}]")
    text, metavar = " ".join(sentences), _metavar(parameter)
    return click.Option(
        [parameter.flag],
        multiple=parameter.many,
        required=parameter.required,
        metavar=metavar,
        help=text,
        shell_complete=_completer(how),
    )


def _completer(how: Option) -> completion.Completer:
    if how.parent:
        return completion.entries_of(how.parent)
    return completion.paths if how.list_files else completion.among(how.choices)


def _metavar(parameter: Parameter) -> str:
    if parameter.option.parent:
        return "ID"
    if parameter.option.list_files and not parameter.option.hub_name:
        return "PATH"
    return "N" if parameter.type in (int, float) else "TEXT"


def _command(method: Method) -> click.Command:
    @attach_options
    @json_option
    def run(attach: tuple[str, ...], stance: str | None, as_json: bool, **given: Any) -> None:
        from holdsup.engine.pipeline.filing import compute

        record = Record.open()
        entry, computed = compute(record, method.name, attach, stance, **{k: v for k, v in given.items() if v != ()})
        data = record.show(entry.id)
        report(as_json, data | {"computed": computed}, lambda: printing.filed(data, computed))

    own = parameters(method.config).values()
    arguments = "".join(f"\n\n{p.name.upper()}: {p.option.help}" for p in own if p.option.positional)
    text = f"{method.summary}{arguments}\n\n\b\nExample: {method.example}"
    if method.real_example:
        text += f"\n\n\b\nWith data of your own:\n{method.real_example}"
    return click.command(method.name, params=list(map(_parameter, own)), help=text)(run)


for _method in METHODS.values():
    commands.add_command(_command(_method))


def print_step(step: "StepReport") -> None:
    done = {"supersedes": step.superseded, "attaches to": step.attached, "stays detached from": step.left_detached}
    remarks = [step.step, step.why] if step.action == "compute" else [step.step]
    remarks += [f"{words} {', '.join(names)}" for words, names in done.items() if names]
    line(styled(step.action.ljust(8), bold=step.action != "stored"), f"  {step.id or '':13}  ", "; ".join(remarks))


@commands.command()
@click.argument("study", metavar="STUDY.yaml", type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be computed and why, and change nothing.")
@where_options
@json_option
def run(study: Path, dry_run: bool, as_json: bool, **where: str | None) -> None:
    """Run a study's steps, skipping those that are stored.

    \b
    Example: holdsup run study.yaml --dry-run
    """
    from holdsup.engine.pipeline.run import run_study

    steps = run_study(Record.open(), study, dry_run, None if as_json else print_step, **where)
    report(as_json, {"steps": [vars(step) for step in steps]}, lambda: None)
