"""What the shell offers for a half-typed argument."""

from collections.abc import Callable
from typing import Any

import click
from click.shell_completion import CompletionItem

from holdsup.cli.output import clean
from holdsup.errors import HoldsupError
from holdsup.records import Record

Completer = Callable[[click.Context, click.Parameter, str], list[Any]]


def _from_record(offers: Callable[[Record], dict[str, str]]) -> Completer:
    """`offers` gives each word with its description."""

    def complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
        try:
            found = offers(Record.open(ctx.find_root().params.get("folder") or "."))
        except HoldsupError:
            return []
        # Words are pasted into a command line, and a stranger's record can give a folder any name.
        fitting = (
            word for word in found if word.lower().startswith(typed.lower()) and word.replace("-", "_").isidentifier()
        )
        return [CompletionItem(word, help=" ".join(clean(found[word]).split())) for word in fitting]

    return complete


def _items(record: Record) -> dict[str, str]:
    return {item["code"]: item["title"] for item in record.items()}


def _entries(record: Record, kind: str | None = None) -> dict[str, str]:
    return {entry["id"]: f"{entry['kind']}, {entry['state']}" for entry in record.evidence(kind)}


def entries_of(kind: str) -> Completer:
    return _from_record(lambda record: _entries(record, kind))


def among(choices: tuple[str, ...]) -> Completer:
    return lambda ctx, parameter, typed: [choice for choice in choices if choice.startswith(typed)]


codes = _from_record(_items)
ids = _from_record(_entries)
codes_and_ids = _from_record(lambda record: _items(record) | _entries(record))
paths = click.Path().shell_complete
