"""Counts made elsewhere (WIMBD, infini-gram), read from CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.relations import clean_term
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths
from holdsup.sheets import number, read_sheet

if TYPE_CHECKING:
    from holdsup.engine.spec import Result

HEADERS = "the columns subject, object and count, or term and count"
Counts = dict[tuple[int | None, tuple[str, ...]], int]  # by step and term or pair


def table_inputs(config: CountConfig) -> list[Path]:
    return expand_paths(config.table, (".csv", ".tsv"))


def _is_header(names: Sequence[str]) -> bool:
    named = "term" in names or {"subject", "object"} <= set(names)
    return named and bool({"count", "mentions", "units"} & set(names))


def _whole(cell: str, what: str, path: Path, line: int) -> int:
    value = number(cell, path, line)
    # 1.234 is a thousand and more in much of the world; so is 1.000.
    if value is None or not 0 <= value < 2**63 or value != int(value) or (cell[-4:-3] == "." and cell[-3:].isdigit()):
        raise HoldsupError(f"the {what} is '{cell}'", "Give a whole number with no separators.", path, line)
    return int(cell) if cell.isdecimal() else int(value)


def _read(path: Path, counts: Counts) -> None:
    sheet = read_sheet(path, _is_header, HEADERS)
    for line, row in sheet.rows:
        step = _whole(row["step"], "step", path, line) if row.get("step") else None
        given: dict[tuple[str, ...], str]
        if row.get("term"):
            given = {("term",): next((c for c in ("mentions", "count", "units") if c in row), "")}
        else:
            given = {("subject", "object"): "units" if "units" in row else "count"}
            given |= {(side,): f"{side}_count" for side in ("subject", "object") if f"{side}_count" in row}
        for sides, column in given.items():
            key = tuple(clean_term(row.get(side, "")) for side in sides)
            if not all(key):
                raise HoldsupError("this row has no term, and no subject and object", "Fill them in.", path, line)
            value = _whole(row.get(column, ""), column, path, line)
            if counts.setdefault((step, key), value) != value:
                raise HoldsupError(f"{' / '.join(key)} has two different counts", "Keep one.", path, line)


def import_counts(config: CountConfig) -> "Result":
    import numpy as np

    from holdsup.engine.methods.counts.tables import count_result
    from holdsup.engine.methods.counts.terms import read_wanted

    wanted, paths = read_wanted(config), table_inputs(config)
    counts: Counts = {}
    for path in paths:
        _read(path, counts)
    steps = sorted({step for step, _ in counts if step is not None})
    if steps and any(step is None for step, _ in counts):
        raise HoldsupError("some rows have a step and some have none", "Give every row one, or none.", paths[0])
    if config.run and not steps:
        raise HoldsupError("a count is joined to its run step by step", "Add a step column, or leave out --run.")

    def gather(keys: Sequence[tuple[str, ...]], remedy: str) -> np.ndarray:
        try:
            return np.array([[counts[step, key] for key in keys] for step in steps or (None,)], np.int64)
        except KeyError as error:  # a count that is left out is not a count of 0
            step, key = error.args[0]
            cause = f"there is no count for {' / '.join(key)}" + ("" if step is None else f" at step {step}")
            raise HoldsupError(cause, remedy, paths[0]) from None

    pairs = gather(wanted.pairs, "Add a row for every fact, with 0 where there are none.")
    mentions = gather([(t,) for t in wanted.terms], "Add subject_count and object_count columns, or a table of terms.")
    result = count_result(wanted, steps, mentions, None, pairs)
    result.facets = {"origin": "imported", "corpus": paths[0].name, "unit": config.unit or "document"}
    result.facets |= {"case": "ignored" if config.ignore_case else "kept"} | ({"run": config.run} if config.run else {})
    return result
