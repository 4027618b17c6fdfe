"""Putting together the tables of a computation's parts."""

from collections.abc import Mapping, Sequence

import pandas as pd


def with_labels(table: pd.DataFrame, **labels: object) -> pd.DataFrame:
    """Return the table with a constant column in front for each label, to say which part its rows are from."""
    return table.assign(**labels)[[*labels, *table.columns]]


def concatenate_tables(parts: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Concatenate the tables that have the same name, in the order of the parts. A part may lack a table."""
    tables_by_name: dict[str, list[pd.DataFrame]] = {}
    for part in parts:
        for name, table in part.items():
            tables_by_name.setdefault(name, []).append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in tables_by_name.items()}
