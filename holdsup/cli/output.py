"""How commands print: strict JSON, or aligned text in which nothing from a record can drive the terminal."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

COLOURS = {
    **dict.fromkeys(("met", "pass", "clear", "current", "true"), "green"),
    **dict.fromkeys(("waiting", "unknown", "stale"), "yellow"),
    **dict.fromkeys(("unmet", "refuted", "refutes", "fail", "altered", "missing", "retracted", "false"), "red"),
}
JSON_WAS_PRINTED = "holdsup.json_was_printed"  # a key of the context's meta
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Styled(str):
    """Text that is already printable, and has our own colours in it."""


def printable(text: object) -> str:
    """Replace the control characters in any text but our own."""
    return text if isinstance(text, Styled) else _CONTROLS.sub("�", str(text))


def bold(text: str) -> Styled:
    """Return text in bold."""
    return Styled(click.style(printable(text), bold=True))


def coloured(word: str, like: str | None = None) -> Styled:
    """Return a word in the colour of its meaning, or in that of the word `like`."""
    return Styled(click.style(printable(word), fg=COLOURS.get(like or word.strip())))


def print_line(*parts: object) -> None:
    """Print parts with nothing between them."""
    click.echo("".join(map(printable, parts)))


def print_heading(text: str) -> None:
    """Print a heading after an empty line."""
    print_line("\n", bold(text))


def print_json(data: Any) -> None:
    """Print data as strict JSON, on one line."""
    import json

    click.echo(json.dumps(data, allow_nan=False))
    if ctx := click.get_current_context(silent=True):
        ctx.meta[JSON_WAS_PRINTED] = True


def print_outcome(as_json: bool, data: Any, sentence: str) -> None:
    """Print what a command did: as data, or as one sentence."""
    if as_json:
        print_json(data)
    else:
        print_line(sentence)


def print_table(rows: Iterable[Sequence[object]], indent: str = "", if_empty: str = "") -> None:
    """Print rows in aligned columns."""
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_visible_length, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        padded = [cell + " " * (width - _visible_length(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append((indent + "  ".join(padded)).rstrip())
    if lines or if_empty:
        click.echo("\n".join(lines) or if_empty)


def print_problems(problems: Iterable[Mapping[str, object]]) -> None:
    """Print faults, each with its file and line."""
    for problem in problems:
        print_line(bold(f"{problem['path']}:{problem['line']}:"), " ", problem["message"])


def _visible_length(cell: str) -> int:
    return len(click.unstyle(cell) if isinstance(cell, Styled) else cell)


def shorten(text: str, length: int = 100) -> str:
    """Put text on one line, and cut it to a length."""
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"


def pluralise(count: int, noun: str) -> str:
    """Return a number with its noun, such as "1 row" or "2,000 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
