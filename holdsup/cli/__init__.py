"""The `holdsup` command. Each family of commands is a module, imported only when one of them is used."""

import atexit
import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from holdsup import __version__, plugins
from holdsup.cli.output import JSON_WAS_PRINTED
from holdsup.errors import HoldsupError, did_you_mean

# Beside these, every installed method is a command of the family "compute".
FAMILIES = {
    "start": ["demo", "init", "new"],
    "read": ["list", "show", "search", "backlinks", "claims", "impact", "graph", "lint"],
    "compute": ["exec", "run"],
    "maps": ["map", "lens", "steer"],
    "evidence": ["import", "attach", "detach", "retract", "accept", "restore", "rerun", "compare", "export", "cite"],
    "decide": ["check", "review", "dismiss", "adopt", "promote"],
    "oversee": ["todo", "diff"],
    "publish": ["render", "serve"],
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names}
COMMAND_WORDS = "holdsup.command_words"  # the key under which the context keeps the command and all after it


def _commands_in(family: str) -> list[str]:
    if family != "compute":
        return FAMILIES[family]
    methods = [name for name in plugins.all_entry_points() if name not in FAMILY_OF]
    return [*methods, *FAMILIES[family]]


class _LazyGroup(click.Group):
    """Loads a command when it is asked for. Only help, a method or a slip looks for installed methods."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for family in FAMILIES for name in _commands_in(family)]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name in FAMILY_OF:
            return importlib.import_module(f"holdsup.cli.{FAMILY_OF[name]}").commands.commands[name]
        from holdsup.cli.methods import method_command

        return method_command(name)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        if not ctx.resilient_parsing and self.get_command(ctx, name) is None:
            remedy = did_you_mean(name, self.list_commands(ctx)) or "See `holdsup --help`."
            raise HoldsupError(f"there is no command '{name}'", remedy)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for family in FAMILIES:
            rows = []
            for name in _commands_in(family):
                if command := self.get_command(ctx, name):
                    rows.append((name.ljust(10), command.get_short_help_str(100)))
            with formatter.section(family.capitalize()):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the options that stand before the command."""
        typed = list(args)
        try:
            rest = super().parse_args(ctx, args)
        except click.UsageError as error:
            if "--json" not in typed:
                raise
            _exit_with(ctx, error, as_json=True)
        ctx.meta[COMMAND_WORDS] = typed[-len(rest) - 1 :]
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and report what stops it."""
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.exceptions.Exit, click.Abort):
            raise  # click ends these itself
        except (Exception, KeyboardInterrupt) as error:
            _exit_with(ctx, error, as_json=self._asks_for_json(ctx))

    def _asks_for_json(self, ctx: click.Context) -> bool:
        """Say whether the command was given --json, even if its other words are wrong. A script's own is not ours."""
        name, *words = ctx.meta[COMMAND_WORDS] or [""]
        command = self.get_command(ctx, name) if any("json" in word.lower() for word in words) else None
        if command is None:
            return "--json" in words
        given = command.make_context(name, words, ctx, resilient_parsing=True, ignore_unknown_options=True).params
        return bool(given.get("as_json")) or given.get("output_format") == "json"


def _exit_with(ctx: click.Context, exception: BaseException, as_json: bool) -> NoReturn:
    from holdsup.cli.failures import as_error, print_error

    error = as_error(exception)
    print_error(error, as_json and JSON_WAS_PRINTED not in ctx.meta)  # stdout holds one document
    ctx.exit(error.exit_code)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("-C", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Run as if started in DIR.")
@click.version_option(__version__, message="holdsup %(version)s")
def main(folder: Path | None) -> None:
    """Run experiments, file them as evidence in your record, and see which theories hold up.

    A record is a folder of Markdown files. Each file is an item, such as a paper or a theory, with a CODE such as
    THEORY-001. Each stored result is an entry, with an ID such as ev-3fa9c2d17b.

    Start with `holdsup demo`, which makes an example record. Each command's --help has an example that runs there.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot take every title
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(1_000_000)  # by default the collector walks a large record's rows again and again
    atexit.register(gc.freeze)  # and once more at the end, which is a tenth of a short command
    if folder:
        os.chdir(folder)
