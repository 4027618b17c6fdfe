"""The `holdsup` command. Each family of commands is a module, imported only when one of them is used."""

import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

from holdsup import __version__
from holdsup.cli.output import clean
from holdsup.cli.surroundings import ignore_working_folder
from holdsup.errors import HoldsupError, did_you_mean

FAMILIES = {
    "start": "demo init new",
    "read": "list show search backlinks claims impact graph lint",
    "compute": "lre count correlate regress predict pretrain intervene probe additivity run",
    "evidence": "import attach detach retract accept rerun export",
    "decide": "check review promote",
    "publish": "render serve",
}
COMPUTING = {"demo", "rerun", *FAMILIES["compute"].split()}
_FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names.split()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_FAMILY_OF)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _FAMILY_OF:
            return None
        return importlib.import_module(f"holdsup.cli.{_FAMILY_OF[name]}").commands.commands[name]

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in _FAMILY_OF and not ctx.resilient_parsing:
            raise HoldsupError(
                f"there is no command '{args[0]}'", did_you_mean(args[0], _FAMILY_OF) or "See `holdsup --help`."
            )
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for family, names in FAMILIES.items():
            found = [(name, self.get_command(ctx, name)) for name in names.split()]
            with formatter.section(family.capitalize()):
                formatter.write_dl(
                    [(name.ljust(10), command.get_short_help_str(100)) for name, command in found if command]
                )

    def invoke(self, ctx: click.Context) -> Any:
        """The one place where exceptions become exit codes."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            where = error.ctx.command_path if error.ctx else "holdsup"
            message, code = f"{error.format_message()} See `{where} --help`.", 2
        except HoldsupError as error:
            message, code = str(error), error.exit_code
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            remedy = "Check the path, its permissions and free space."
            message, code = str(HoldsupError(str(error.strerror or error), remedy, error.filename)), 2
        except MemoryError:
            message, code = "out of memory. Use a smaller input, or a larger machine.", 2
        except KeyboardInterrupt:
            message, code = "interrupted. Nothing is half written; long work resumes when it is run again.", 130
        click.echo("error: " + " ".join(clean(message).replace(os.getcwd() + os.sep, "").split()), err=True)
        ctx.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("-C", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Run as if started in DIR.")
@click.version_option(__version__, message="holdsup %(version)s")
def main(folder: Path | None) -> None:
    """Run experiments, file them as evidence in your record, and see which theories hold up.

    Start with `holdsup demo`. Each command's help has an example, which runs in the folder that it makes.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot take every title
        sys.stdout.reconfigure(errors="replace")
    from holdsup.records.graph.database import Graph

    Graph.owns_process = True
    gc.set_threshold(1_000_000)  # by default the collector walks a large record's rows again and again
    if folder:
        os.chdir(folder)
    if click.get_current_context().invoked_subcommand in COMPUTING:
        ignore_working_folder()
