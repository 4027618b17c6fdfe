"""How commands print: strict JSON, or aligned text in which nothing from a record can drive the terminal."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
COLOURS = {
    **dict.fromkeys(("met", "pass", "clear", "current", "true"), "green"),
    **dict.fromkeys(("waiting", "unknown", "stale"), "yellow"),
    **dict.fromkeys(("unmet", "refuted", "refutes", "fail", "altered", "missing", "retracted", "false"), "red"),
}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Styled(str):
    """Text that is already clean, and has our own colours in it."""


def clean(text: object) -> str:
    return text if isinstance(text, Styled) else _CONTROLS.sub("�", str(text))


def styled(text: str, **style: Any) -> Styled:
    """In the colour of its meaning, unless a style is given."""
    return Styled(click.style(clean(text), **(style or {"fg": COLOURS.get(text.strip())})))


def line(*parts: object) -> None:
    click.echo("".join(map(clean, parts)))


def report(as_json: bool, data: Any, show: Callable[[], object]) -> None:
    if as_json:
        click.echo(json.dumps(data, allow_nan=False))
    else:
        show()


def table(rows: Iterable[Sequence[object]], indent: str = "", empty: str = "") -> None:
    """The last column is not padded."""
    cells = [[clean(cell) for cell in row] for row in rows]
    lengths = [[len(click.unstyle(cell) if isinstance(cell, Styled) else cell) for cell in row] for row in cells]
    widths = [max(column) for column in zip(*lengths, strict=True)]
    lines = [
        (indent + "  ".join(cell + " " * (width - n) for cell, n, width in zip(row, own, widths, strict=True))).rstrip()
        for row, own in zip(cells, lengths, strict=True)
    ]
    if lines or empty:
        click.echo("\n".join(lines) or empty)


def heading(text: str) -> None:
    line("\n", styled(text, bold=True))


def brief(text: str, most: int = 100) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"
