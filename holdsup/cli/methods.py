"""A command for each installed method, made from its declaration."""

from typing import Any

import click

from holdsup.cli import completion
from holdsup.cli.options import attach_options, json_option, open_record
from holdsup.engine.pipeline.registry import METHODS
from holdsup.engine.spec import Method, Parameter, parameters
from holdsup.errors import HoldsupError


def method_command(name: str) -> click.Command | None:
    """Return the command of the method with this name, if there is one."""
    if name not in METHODS:
        return None
    try:
        method = METHODS[name]
    except HoldsupError as error:
        return _broken_command(name, error)

    @attach_options
    @json_option
    def run(attach: tuple[str, ...], stance: str | None, as_json: bool, **given: Any) -> None:
        from holdsup.cli.print_details import report_filed
        from holdsup.cli.working_folder import ignore_working_folder
        from holdsup.engine.pipeline.runner import compute

        ignore_working_folder()
        record = open_record()
        values = {option: value for option, value in given.items() if value != ()}
        filed = compute(record, name, attach, stance, **values)
        report_filed(record.state(), filed, as_json)

    click_parameters = [_click_parameter(parameter) for parameter in parameters(method.config).values()]
    return click.command(name, params=click_parameters, help=_command_help(method))(run)


def _broken_command(name: str, error: HoldsupError) -> click.Command:
    """Stand in for a method that cannot be loaded, so that it breaks neither the help nor any other command."""

    def refuse() -> None:
        raise error

    takes_anything = {"ignore_unknown_options": True, "allow_extra_args": True}
    text = f"This method could not be loaded.\n\n{error}"
    return click.Command(name, callback=refuse, help=text, context_settings=takes_anything)


def _command_help(method: Method) -> str:
    paragraphs = [method.summary]
    for parameter in parameters(method.config).values():
        if parameter.option.positional:
            paragraphs.append(f"{parameter.name.upper()}: {parameter.option.help}")
    if method.example:  # \b keeps click from wrapping a paragraph
        paragraphs.append(f"\b\nExample: {method.example}")
    if method.real_example:
        paragraphs.append(f"\b\nWith data of your own:\n{method.real_example}")
    return "\n\n".join(paragraphs)


def _click_parameter(parameter: Parameter) -> click.Parameter:
    """Make an argument or an option. Values stay text, since the config checks them for every caller alike."""
    option = parameter.option
    if option.positional:
        return click.Argument(
            [parameter.name],
            nargs=-1 if parameter.many else 1,
            required=parameter.required,
            shell_complete=_completer(parameter),
        )
    if parameter.type is bool:
        is_on = parameter.default is True
        flags = f"{parameter.flag}/{parameter.negative_flag}" if is_on else parameter.flag
        return click.Option([flags, parameter.name], is_flag=True, default=is_on, help=option.help)
    return click.Option(
        [parameter.flag, parameter.name],
        multiple=parameter.many,
        required=parameter.required,
        metavar=_metavar(parameter),
        help=_option_help(parameter),
        shell_complete=_completer(parameter),
    )


def _option_help(parameter: Parameter) -> str:
    sentences = [parameter.option.help]
    if parameter.option.choices:
        sentences.append(f"One of: {', '.join(parameter.option.choices)}.")
    if parameter.many:
        sentences.append("May be repeated.")
    if not parameter.required and (defaults := parameter.as_list(parameter.default)):
        sentences.append(f" [default: {','.join(map(str, defaults))}]")
    return " ".join(sentences)


def _completer(parameter: Parameter) -> completion.Completer:
    if parameter.option.parent:
        return completion.entries_of(parameter.option.parent)
    return completion.paths if parameter.names_files else completion.among(parameter.option.choices)


def _metavar(parameter: Parameter) -> str:
    if parameter.option.parent:
        return "ID"
    if parameter.names_files and not parameter.option.hub_name:
        return "PATH"
    return "N" if parameter.type in (int, float) else "TEXT"
