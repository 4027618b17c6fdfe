"""Collecting what a result's file holds, and naming it so that no value takes another's place."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from holdsup.credentials.masking import mask_text
from holdsup.files import TooLarge
from holdsup.metrics import Metric
from holdsup.records.text.result_columns import Columns, holds_quoted_decimals, split_off_text, typed_frame
from holdsup.records.text.values import (
    MAX_FACET_LENGTH,
    MAX_METRICS,
    ORIGINS,
    Keys,
    as_facets,
    as_identifier,
    as_metrics,
    distinct_names,
    names_like_paths,
    refuse_outside_interval,
    refuse_too_many,
    without_surrogates,
)
from holdsup.results import Result
from holdsup.sheets import MAX_CELLS

if TYPE_CHECKING:
    import pandas as pd

MAIN_TABLE = "data"  # the rows of a file that is one table
LONG_TEXTS = "long_texts"  # the table of texts that are too long for facets
MAX_TABLE_NAME = 56  # this leaves room for a number that tells two apart
MAX_NOTES = 20

NamedValues = list[tuple[Keys, Any]]


@dataclass
class FileResult(Result):
    """A result that was read from a file, with the form of it that an import's key hashes.

    That form must never change, or a file that is imported again would count twice.
    """

    key_metrics: dict[str, Metric] | None = None  # given only where the key names them otherwise
    key_tables: dict[str, Columns] = field(default_factory=dict)


@dataclass
class Contents:
    """What a file holds, under the names that it has there."""

    metrics: NamedValues = field(default_factory=list)
    facets: NamedValues = field(default_factory=list)
    tables: dict[str, Columns] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    key_metrics: NamedValues | None = None
    key_tables: dict[str, Columns] = field(default_factory=dict)  # as they are written, with nothing flattened
    written_keys: set[str] = field(default_factory=set)  # of which names are made
    _cell_count: int = 0

    def count_cells(self, count: int) -> None:
        """Count the cells of a table that is about to be made, and refuse a file that has too many."""
        self._cell_count += count
        if self._cell_count > MAX_CELLS:
            remedy = "Split the file, or give its rows the same keys."
            raise TooLarge(f"its tables are over the limit of {MAX_CELLS:,} cells", remedy)

    def add_table(self, name: str, columns: Columns) -> str:
        """Add a table under a name that is not taken, and return that name."""
        refuse_too_many(len(self.tables) + 1)
        name = file_safe_name(mask_text(name), self.tables)
        self.tables[name] = columns
        return name

    def add_key_table(self, name: str, columns: Columns) -> None:
        """Add a table to the form that the key hashes."""
        self.key_tables[file_safe_name(name, self.key_tables)] = columns

    def name_apart(self, written: Sequence[Keys], wanted: Sequence[str]) -> list[str]:
        """Return distinct names for some values, and note each that had to be numbered."""
        self.written_keys.update(*written)
        names = distinct_names(written, wanted)
        for keys, wanted_name, name in zip(written, wanted, names, strict=True):
            if name != wanted_name:
                self.notes.append(f"'{'.'.join(keys)}' is named {name}, since another has the name {wanted_name}.")
        return names

    def to_result(self) -> FileResult:
        """Check the values, and give them the names and the types that an entry stores."""
        metrics = as_metrics(self._by_identifier(self.metrics).items())
        refuse_outside_interval(metrics)
        key_metrics = None
        if self.key_metrics is not None:
            key_metrics = as_metrics(Contents()._by_identifier(self.key_metrics).items())
        facets = as_facets(self._short_facets().items())
        tables = {name: self._typed_table(name, columns) for name, columns in self.tables.items()}
        notes = list(dict.fromkeys(map(without_surrogates, self.notes)))
        if len(notes) > MAX_NOTES:
            notes[MAX_NOTES:] = [f"There are {len(notes) - MAX_NOTES:,} more remarks like these."]
        return FileResult(
            metrics,
            facets,
            tables,
            notes=notes,
            written_names=names_like_paths(self.written_keys),
            key_metrics=key_metrics,
            key_tables=self.key_tables,
        )

    def _by_identifier(self, values: NamedValues) -> dict[str, Any]:
        refuse_too_many(len(values))
        written = [keys for keys, _ in values]
        wanted = [as_identifier(joined_name(keys)) for keys in written]
        return dict(zip(self.name_apart(written, wanted), (value for _, value in values), strict=True))

    def _short_facets(self) -> dict[str, Any]:
        """Name the facets, and move to a table those that are too long."""
        facets = self._by_identifier(self.facets)
        if facets.get("origin", ORIGINS[0]) not in ORIGINS:  # the file means something else by our word
            wanted = [*facets, "origin"]
            name = self.name_apart([(name,) for name in wanted], wanted)[-1]
            facets[name] = facets.pop("origin")
        long_names = [name for name, value in facets.items() if len(str(value).strip()) > MAX_FACET_LENGTH]
        if long_names:
            columns = {"name": long_names, "value": list(map(facets.pop, long_names))}
            table = self.add_table(LONG_TEXTS, columns)
            self.add_key_table(LONG_TEXTS, columns)
            self.notes.append(f"Text of over {MAX_FACET_LENGTH:,} characters is in the table {table}, and no facet.")
        return facets

    def _typed_table(self, table: str, columns: Columns) -> "pd.DataFrame":
        typed: Columns = {}
        for name, cells in columns.items():
            typed[name], texts = split_off_text(cells)
            if texts:
                wanted = [*columns, *typed, f"{name}_text"]
                text_name = distinct_names([(each,) for each in wanted], wanted)[-1]
                typed[text_name] = texts
                self.notes.append(f"The table {table} has text among numbers. That text is in the column {text_name}.")
            elif holds_quoted_decimals(cells):
                self.notes.append(f"The column {name} of the table {table} is text, since its numbers are in quotes.")
        return typed_frame(typed)


_masked_key = lru_cache(maxsize=MAX_METRICS)(mask_text)  # a file repeats its keys many times


def joined_name(keys: Keys) -> str:
    """Join the keys that lead to a value. A credential is masked now, since no mask would find it in an identifier."""
    return without_surrogates("_".join(map(_masked_key, keys))) or "value"


def file_safe_name(key: str, taken: Collection[str]) -> str:
    """Make a name for a table or a figure that is not yet taken, and that can also name its file."""
    in_ascii = as_identifier(key or MAIN_TABLE).lower().encode("ascii", "ignore").decode()
    stem = in_ascii.strip("_")[:MAX_TABLE_NAME] or MAIN_TABLE
    name = stem
    number = len(taken)
    while name in taken:
        name = f"{stem}_{number}"
        number += 1
    return name
