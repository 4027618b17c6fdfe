"""What the shell offers for a half-typed argument."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from holdsup.cli.output import printable
from holdsup.errors import HoldsupError

if TYPE_CHECKING:
    from holdsup.records import Record

Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def _from_record(describe_words: "Callable[[Record], dict[str, str]]") -> Completer:
    """Make a completer from a function that gives each possible word with its description."""

    def complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        from holdsup.records import Record

        try:
            descriptions = describe_words(Record.open(ctx.find_root().params.get("folder") or "."))
        except HoldsupError:
            return []
        offers = []
        for word, description in descriptions.items():
            # Words are pasted into a command line, and a stranger's record can give a folder any name.
            is_plain = word.replace("-", "_").isidentifier()
            if is_plain and word.lower().startswith(typed.lower()):
                offers.append(CompletionItem(word, help=" ".join(printable(description).split())))
        return offers

    return complete


def _items(record: "Record") -> dict[str, str]:
    return {item["code"]: item["title"] for item in record.items()}


def _entries(record: "Record", kind: str | None = None) -> dict[str, str]:
    return {entry["id"]: f"{entry['kind']}, {entry['state']}" for entry in record.evidence(kind)}


def entries_of(kind: str) -> Completer:
    """Make a completer for the ids of one kind of evidence."""
    return _from_record(lambda record: _entries(record, kind))


def among(choices: tuple[str, ...]) -> Completer:
    """Make a completer for a fixed list of words."""
    return lambda ctx, parameter, typed: [choice for choice in choices if choice.startswith(typed)]


codes = _from_record(_items)
ids = _from_record(_entries)
codes_and_ids = _from_record(lambda record: _items(record) | _entries(record))
paths = click.Path().shell_complete
