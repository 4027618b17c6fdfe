"""What several commands share: their record, and some arguments and options."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdsup.cli import completion
from holdsup.records.text.vocabulary import STANCES

if TYPE_CHECKING:
    from holdsup.records import Record

PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)

id_argument = click.argument("id", shell_complete=completion.ids)
code_argument = click.argument("code", shell_complete=completion.codes)
target_argument = click.argument("target", shell_complete=completion.codes)
name_argument = click.argument("name", metavar="CODE-or-ID", shell_complete=completion.codes_and_ids)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
reason_option = click.option("--reason", required=True, help="Why, for whoever reads the record later.")
stance_option = click.option(
    "--as",
    "stance",
    type=click.Choice(STANCES, case_sensitive=False),
    help="How it bears on the target. informs, by default.",
)


def open_record(folder: Path | str = ".") -> "Record":
    """Open the record that a command works on. It is imported here, so that `--help` need not wait for it."""
    from holdsup.records import Record

    return Record.open(folder)


def attach_options(command: Callable[..., None]) -> Any:
    """Add --attach and --as to a command."""
    attach_option = click.option(
        "--attach",
        metavar="TARGET",
        multiple=True,
        help="Attach the result to this item or claim. May be repeated.",
        shell_complete=completion.codes,
    )
    return attach_option(stance_option(command))


def hardware_options(command: Callable[..., None]) -> Any:
    """Add --device and --cluster to a command."""
    device_option = click.option("--device", help="cpu, cuda or cuda:N, for the methods that run a model.")
    cluster_option = click.option(
        "--cluster", metavar="ADDRESS", help="A Dask scheduler, for the methods that can use one."
    )
    return device_option(cluster_option(command))
