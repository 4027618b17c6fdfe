"""Counts made elsewhere (WIMBD, infini-gram), read from CSV."""

from collections.abc import Sequence
from pathlib import Path

from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.relations import clean_term
from holdsup.errors import HoldsupError
from holdsup.files import expand_text_paths
from holdsup.metrics import Metric
from holdsup.results import Result
from holdsup.sheets import parse_number, read_sheet

EXPECTED_HEADER = "the columns subject, object and count, or term and count"
COUNT_COLUMNS = ("mentions", "count", "units")  # in the order of preference for a term
SIDE_COLUMNS = ("subject_count", "object_count")
INT64_LIMIT = 2**63

Terms = tuple[str, ...]  # one term, or a subject and an object
ImportedCounts = dict[tuple[int | None, Terms], int]  # by step and terms


def table_inputs(config: CountConfig) -> list[Path]:
    """List the files that --table names."""
    return expand_text_paths(config.table, (".csv", ".tsv"))


def import_counts(config: CountConfig) -> Result:
    """Read the counts of --table, and return them in the same form as counts of a corpus.

    The tables may be of pairs alone, or of terms alone. Counts of the other kind are then unknown.
    """
    # These load slowly, and listing the inputs of a stored result does not need them.
    import numpy as np

    from holdsup.engine.methods.counts.tables import count_facets, count_result
    from holdsup.engine.methods.counts.terms import read_targets

    targets = read_targets(config)
    paths = table_inputs(config)
    counts: ImportedCounts = {}
    for path in paths:
        _add_file(counts, path)
    steps = sorted({step for step, _ in counts if step is not None})
    if steps and any(step is None for step, _ in counts):
        raise HoldsupError("some rows have a step and some have none", "Give every row one, or none.", paths[0])
    if config.run and not steps:
        raise HoldsupError("a count is joined to its run step by step", "Add a step column, or leave out --run.")

    def look_up(keys: Sequence[Terms], remedy: str) -> np.ndarray:
        """Return the counts of these terms or pairs, as [steps, keys]."""
        rows = []
        for step in steps or (None,):
            try:
                rows.append([counts[step, key] for key in keys])
            except KeyError as error:  # a count that is left out is not a count of 0
                _, missing = error.args[0]
                at_step = "" if step is None else f" at step {step}"
                raise HoldsupError(f"there is no count for {' / '.join(missing)}{at_step}", remedy, paths[0]) from None
        return np.array(rows, np.int64)

    def unknown(keys: Sequence[Terms]) -> np.ndarray:
        return np.full((len(steps) or 1, len(keys)), None)

    key_lengths = {len(key) for _, key in counts}
    only_pairs = key_lengths == {2} and not config.terms
    only_terms = key_lengths == {1} and bool(targets.pairs)
    single_terms = [(term,) for term in targets.terms]
    if only_terms:
        pair_units = unknown(targets.pairs)
    else:
        pair_units = look_up(targets.pairs, remedy="Add a row for every fact, with 0 where there are none.")
    if config.zeros_unknown:
        pair_units = np.where(pair_units == 0, unknown(targets.pairs), pair_units)
    if only_pairs:
        mentions = unknown(single_terms)
    else:
        mentions = look_up(single_terms, remedy="Add subject_count and object_count columns, or a table of terms.")

    result = count_result(targets, steps, mentions, term_units=None, pair_units=pair_units)
    if config.zeros_unknown:
        unknown_count = sum(units is None for units in pair_units[-1])
        result.metrics["pairs_unknown"] = Metric.of(unknown_count)
    if only_pairs:
        _mark_undefined(result, ("terms_found", "mentions"), "the table has no counts of single terms")
    if only_terms:
        _mark_undefined(result, ("pairs_found",), "the table has no counts of pairs")
    result.facets = {"origin": "imported"} | count_facets(config, paths[0].name, config.unit or "document")
    return result


def _mark_undefined(result: Result, metrics: Sequence[str], reason: str) -> None:
    result.metrics |= dict.fromkeys(metrics, Metric(None, reason=reason))
    result.notes.append(f"Since {reason}, whatever needs them is undefined.")


def _is_header(names: Sequence[str]) -> bool:
    names_terms = "term" in names or ("subject" in names and "object" in names)
    names_count = any(column in names for column in COUNT_COLUMNS)
    names_side_counts = all(column in names for column in ("subject", "object", *SIDE_COLUMNS))
    return (names_terms and names_count) or names_side_counts


def _add_file(counts: ImportedCounts, path: Path) -> None:
    for line, row in read_sheet(path, _is_header, EXPECTED_HEADER).rows:
        step = _parse_whole_number(row["step"], "step", path, line) if row.get("step") else None
        for term_columns, count_column in _count_columns(row).items():
            terms = tuple(clean_term(row.get(column, "")) for column in term_columns)
            if not all(terms):
                raise HoldsupError("this row has no term, and no subject and object", "Fill them in.", path, line)
            count = _parse_whole_number(row.get(count_column, ""), count_column, path, line)
            earlier_count = counts.setdefault((step, terms), count)
            if earlier_count != count:
                raise HoldsupError(f"{' / '.join(terms)} has two different counts", "Keep one.", path, line)


def _count_columns(row: dict[str, str]) -> dict[tuple[str, ...], str]:
    """Say which counts a row gives: from the columns that name a term or pair, to the column that has its count."""
    if row.get("term"):
        count_column = next((column for column in COUNT_COLUMNS if column in row), "")
        return {("term",): count_column}
    columns: dict[tuple[str, ...], str] = {}
    has_only_side_counts = all(column in row for column in SIDE_COLUMNS) and not row.keys() & set(COUNT_COLUMNS)
    if not has_only_side_counts:
        columns["subject", "object"] = "units" if "units" in row else "count"
    for side in ("subject", "object"):
        if f"{side}_count" in row:
            columns[(side,)] = f"{side}_count"
    return columns


def _parse_whole_number(cell: str, column: str, path: Path, line: int) -> int:
    value = parse_number(cell, path, line)
    # 1.234 is a thousand and more in much of the world; so is 1.000.
    may_have_separator = cell[-4:-3] == "." and cell[-3:].isdigit()
    if value is None or not 0 <= value < INT64_LIMIT or value != int(value) or may_have_separator:
        raise HoldsupError(f"the {column} is '{cell}'", "Give a whole number with no separators.", path, line)
    return int(cell) if cell.isdecimal() else int(value)  # a float would round a long count
