"""What several commands share: their record, and some arguments and options."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdsup.cli import completion
from holdsup.errors import HoldsupError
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
    help="How the result bears on the item. The default is informs.",
)


trust_option = click.option("--trust", is_flag=True, help="Run the record's stored commands without asking.")
kind_option = click.option(
    "--kind", help="What kind of result it is, such as my-probe. Checks ask for it by this. --supersedes implies it."
)
input_option = click.option(
    "--input",
    "inputs",
    type=click.Path(),
    multiple=True,
    help="A file, folder or glob that it depends on. May be repeated.",
)
supersedes_option = click.option(
    "--supersedes", metavar="ID", help="The entry whose place and attachments it takes.", shell_complete=completion.ids
)


def _parse_facets(ctx: click.Context, parameter: click.Parameter, written: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in facet for facet in written):
        raise HoldsupError("a facet needs a name and a value", "Write --facet model=gpt2.")
    return dict(facet.split("=", 1) for facet in written)


facet_option = click.option(
    "--facet",
    "facets",
    metavar="NAME=TEXT",
    multiple=True,
    callback=_parse_facets,
    help="A further facet. May be repeated.",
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
    """Add --device, --cluster and --server to a command."""
    device_option = click.option("--device", help="cpu, cuda or cuda:N, for the methods that run a model.")
    cluster_option = click.option(
        "--cluster", metavar="ADDRESS", help="A Dask scheduler, for the methods that can use one."
    )
    server_option = click.option("--server", metavar="URL", help="An infini-gram server, for counts with --index.")
    return device_option(cluster_option(server_option(command)))
