"""Putting together the tables of a computation's parts."""

from collections.abc import Mapping, Sequence

import pandas as pd


def labelled(table: pd.DataFrame, **labels: object) -> pd.DataFrame:
    """With constant columns in front, which say what part it is from."""
    return table.assign(**labels)[[*labels, *table]]


def stacked(parts: Sequence[Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """Each table's rows from all the parts that have it, in order."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: pd.concat([part[name] for part in parts if name in part], ignore_index=True) for name in names}
