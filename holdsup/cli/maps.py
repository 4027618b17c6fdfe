"""The commands that use the maps of an `lre` entry: map, lens and steer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from holdsup.cli.options import FILE, id_argument, json_option, open_record
from holdsup.cli.output import bold, print_json, print_line, print_outcome, print_table
from holdsup.errors import HoldsupError

commands = click.Group()
MAX_LAYERS_IN_TABLE = 8  # more would not fit across a terminal


def map_options(command: Callable[..., None]) -> Any:
    """Add the options that pick a checkpoint and a trial, and say where the model is and runs."""
    options = [
        click.option("--revision", help="One of the entry's checkpoints. Its last, by default."),
        click.option("--trial", type=int, default=0, help="One of the entry's trials, from 0."),
        click.option("--model", help="The model's folder or hub name, if it has moved. It must have the same weights."),
        click.option("--device", default="auto", help="cpu, cuda, cuda:N or mps. auto takes CUDA where there is one."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _open_maps(id: str, **settings: Any) -> Any:
    from holdsup.cli.working_folder import ignore_working_folder

    ignore_working_folder()
    from holdsup.engine import open_maps

    return open_maps(open_record(), id, **settings)


@commands.command("map")
@id_argument
@click.argument("relation", required=False)
@click.option("-o", "--output", type=FILE, help="The safetensors file to save the relation's map in.")
@map_options
@json_option
def map_(id: str, relation: str | None, output: Path | None, trial: int, as_json: bool, **settings: Any) -> None:
    """List the tuned maps of an lre entry, or save one relation's.

    A map that the entry did not keep is fitted again.

    \b
    Example: holdsup map kind:lre "lives in" -o lives-in.safetensors
    """
    if (relation is None) != (output is None):
        raise HoldsupError("a relation and -o go together", "Give both to save a map, or neither to list the maps.")
    maps = _open_maps(id, **settings)
    if relation is None:
        choices = maps.choices
        if as_json:
            print_json({"revision": maps.revision, "maps": choices.to_dict("records")})
        else:
            print_table([[bold(name) for name in choices.columns], *choices.itertuples(index=False)])
        return
    lre = maps.get(relation, trial)
    lre.save(output)
    saved = {"path": str(output), "relation": relation, "layer": str(lre.layer), "rank": lre.rank, "beta": lre.beta}
    print_outcome(as_json, saved, f"Wrote {output}: layer {lre.layer}, rank {lre.rank}, beta {lre.beta:g}.")


@commands.command()
@id_argument
@click.argument("relation")
@click.argument("text")
@click.option("-o", "--output", type=FILE, help="Also draw it, in this SVG or PNG file.")
@map_options
@json_option
def lens(id: str, relation: str, text: str, output: Path | None, trial: int, as_json: bool, **settings: Any) -> None:
    """Show what a relation's map reads from each layer and token of a text.

    \b
    Example: holdsup lens kind:lre "lives in" "Nuzugo lives in" -o lens.svg
    """
    maps = _open_maps(id, **settings)
    lre = maps.get(relation, trial)
    reading = lre.lens(maps.model, text)
    if output:
        reading.draw(output)
    if as_json:
        print_json({"relation": relation, "layer": str(lre.layer), "states": reading.table.to_dict("records")})
        return
    header, *rows = reading.text_rows(MAX_LAYERS_IN_TABLE)
    print_table([[bold(cell) for cell in header], *([bold(token), *cells] for token, *cells in rows)])
    print_line(f"\nThe map was fitted at layer {lre.layer}.", f" Wrote {output}." if output else "")


@commands.command()
@id_argument
@click.argument("relation")
@click.argument("text")
@click.option("--subject", required=True, help="The subject to edit. Its last mention in the text is edited.")
@click.option("--target", required=True, help="Another subject, whose object the first one is to have.")
@click.option("--rank", type=click.IntRange(0), help="The rank of the edit. The tuned one, by default.")
@click.option("--strength", type=float, default=1.0, show_default=True, help="What the edit is multiplied by.")
@click.option("--max-tokens", type=click.IntRange(1), default=20, show_default=True, help="The most to write.")
@map_options
@json_option
def steer(id: str, relation: str, text: str, trial: int, as_json: bool, **options: Any) -> None:
    """Let the model continue a text, without and with an edit of its subject.

    \b
    Example: holdsup steer kind:lre "lives in" "Nuzugo lives in" --subject Nuzugo --target Fugape
    """
    edit = {name: options.pop(name) for name in ("subject", "target", "rank", "strength", "max_tokens")}
    maps = _open_maps(id, **options)
    lre = maps.get(relation, trial)
    written = {
        "unedited": lre.steer(maps.model, text, **edit | {"strength": 0}),
        "edited": lre.steer(maps.model, text, **edit),
    }
    if as_json:
        print_json(written)
    else:
        print_table([bold(name), repr(continuation)] for name, continuation in written.items())
