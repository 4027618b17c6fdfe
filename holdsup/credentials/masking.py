"""Masking the credentials in text, commands, tables and results."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from holdsup.credentials.figures import change_texts
from holdsup.credentials.finding import (
    HINT,
    Span,
    find_in_name,
    find_in_text,
    find_in_words,
    is_credential,
    names_credential,
)
from holdsup.metrics import Metric
from holdsup.results import Figure, PngFigure, Result

if TYPE_CHECKING:
    import pandas as pd

MASK = "[masked-credential]"
MASK_IN_NAME = "masked_credential"  # a check must be able to spell it
MIN_ECHOED_LENGTH = 6  # a shorter credential is masked only where it is named, since it could be part of any word
MAX_PLACES_IN_NOTE = 8
SAMPLED_CELLS = 100
TEXT_KINDS = "OU"  # NumPy's letters for the columns that can hold text
NAME_COLUMNS = ("name", "key", "metric", "parameter", "param", "setting", "index")
VALUE_COLUMNS = ("value", "value_text")

Value = TypeVar("Value")
AnyResult = TypeVar("AnyResult", bound=Result)


def _replace(text: str, spans: Iterable[Span]) -> str:
    pieces = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def mask_text(text: str, known: Iterable[str] = ()) -> str:
    """Mask the credentials in a text. `known` are credentials that were found elsewhere, and may be repeated here."""
    for credential in known:
        text = text.replace(credential, MASK)
    return _replace(text, find_in_text(text))


def mask_words(words: Sequence[str]) -> list[str]:
    """Mask the credentials in the words of a command."""
    return list(map(_replace, words, find_in_words(words)))


def mask_command_line(line: str) -> str:
    """Mask the credentials in a command as a shell would read it."""
    try:
        words = shlex.split(line)
    except ValueError:  # a quote is not closed
        return mask_text(line)
    masked = mask_words(words)
    return line if masked == words else " ".join(word if word == "&&" else shlex.quote(word) for word in masked)


def known_credentials(command: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """List the credentials that a command was given and so could repeat in its output, longest first."""
    found = {value for name, value in environment.items() if is_credential(name, value)}
    for word, spans in zip(command, find_in_words(command), strict=True):
        found.update(word[start:end] for start, end in spans)
    return sorted((each for each in found - {MASK} if len(each) >= MIN_ECHOED_LENGTH), key=len, reverse=True)


def mask_value(value: Value, name: str = "", known: Sequence[str] = ()) -> Value:
    """Mask the credentials in a named text, or in all the texts of a list or a mapping."""
    masked: Any = value
    if isinstance(value, str):
        masked = MASK if is_credential(name, value) else mask_text(value, known)
    elif isinstance(value, dict):
        masked = {key: mask_value(inner, str(key), known) for key, inner in value.items()}
    elif isinstance(value, list | tuple):
        items = mask_words(value) if all(isinstance(item, str) for item in value) else value
        masked = [mask_value(item, name, known) for item in items]
    return masked


def mask_table(table: "pd.DataFrame", name: str = "", known: Sequence[str] = ()) -> "pd.DataFrame":
    """Mask the credentials in a table's cells and column names. A table that holds none is returned itself."""
    masked = table
    for position, (column_name, column) in enumerate(table.items()):
        if column.dtype.kind not in TEXT_KINDS:
            continue
        changes = _masked_cells(column, str(column_name), known)
        if column_name in VALUE_COLUMNS:
            changes |= _masked_named_values(table, column, name)
        if changes:
            masked = masked.copy(deep=False)
            cells = column.to_numpy(dtype=object, na_value=None, copy=True)
            for row, cell in changes.items():
                cells[row] = cell
            masked.isetitem(position, cells)
    names = {old: new for old in table.columns if (new := mask_value(old, known=known)) != old}
    return masked.rename(columns=names) if names else masked


def _masked_cells(column: "pd.Series", name: str, known: Sequence[str]) -> dict[int, Any]:
    """Return the cells of a column that masking changes, by their row numbers."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = column.reset_index(drop=True).dropna()
    if pd.api.types.infer_dtype(cells.astype(object)) != "string":  # it may hold lists or mappings
        plain = {row: cell.tolist() if hasattr(cell, "tolist") else cell for row, cell in cells.items()}
        return {row: new for row, cell in plain.items() if repr(new := mask_value(cell, name, known)) != repr(cell)}
    texts = cells.astype("string[pyarrow]")
    distinct = texts.drop_duplicates()
    # Among the words of a `token` column a few may look random, so the name counts only if most of them do.
    sample = distinct.head(SAMPLED_CELLS)
    is_named = names_credential(name) or 2 * sum(is_credential(name, text) for text in sample) > len(sample)
    hint = "" if is_named else "|".join([HINT, *map(re.escape, known)])
    suspects = distinct[pc.match_substring_regex(pa.array(distinct), hint).to_numpy(zero_copy_only=False)]
    masked = {text: new for text in suspects if (new := mask_value(text, name if is_named else "", known)) != text}
    return {row: masked[text] for row, text in texts[texts.isin(list(masked))].items()}


def _masked_named_values(table: "pd.DataFrame", values: "pd.Series", table_name: str) -> dict[int, str]:
    """Mask the `value` column where the name is in another column, in the row above (`--api-key`), or the table's."""
    label_columns = [column for name, column in table.items() if name in NAME_COLUMNS]
    cells = values.tolist()
    flags = [cell if isinstance(cell, str) and re.fullmatch(r"--[\w-]+", cell) else "" for cell in ["", *cells[:-1]]]
    changes = {}
    for names in [[table_name] * len(cells), flags, *(column.tolist() for column in label_columns)]:
        sure_names = {name for name in set(map(str, names)) if names_credential(name)}
        for row, (name, cell) in enumerate(zip(map(str, names), cells, strict=True)):
            is_named = name in sure_names or (names is flags and name)
            if is_named and isinstance(cell, str) and is_credential(name, cell):
                changes[row] = MASK
    return changes


def mask_metric(metric: Metric, known: Sequence[str] = ()) -> Metric:
    """Mask the credentials in the reason that a metric gives for having no value."""
    return metric._replace(reason=mask_text(str(metric.reason), known)) if metric.reason else metric


def mask_names(values: Mapping[str, Value], known: Sequence[str] = ()) -> dict[str, Value]:
    """Mask the credentials in the names of some metrics or facets. Names that then clash are numbered."""
    masked: dict[str, Value] = {}
    for name, value in values.items():
        new_name = _masked_name(name, *known)
        if new_name != name and (new_name in masked or new_name in values):
            new_name += f"_{len(masked) + 1}"
        masked[new_name] = value
    return masked


@lru_cache(maxsize=4096)  # most entries have the same few names
def _masked_name(name: str, *known: str) -> str:
    for credential in known:
        name = name.replace(re.sub(r"\W+", "_", credential).strip("_") or MASK, MASK)
    return _replace(name, find_in_name(name)).replace(MASK, MASK_IN_NAME)


def _mask_figure(figure: Figure | PngFigure, known: Sequence[str]) -> Figure | PngFigure:
    caption = mask_text(figure.caption, known)
    if isinstance(figure, PngFigure):
        return PngFigure(figure.png, caption)
    return Figure(change_texts(figure.svg, partial(mask_text, known=known)), caption)


def mask_result(result: AnyResult, known: Sequence[str] = ()) -> AnyResult:
    """Mask the credentials in a result, and add a note that says where they were."""
    facets = mask_value(result.facets, known=known)
    tables = {name: mask_table(table, name, known) for name, table in result.tables.items()}
    notes = [mask_text(note, known) for note in result.notes]
    metrics = {name: mask_metric(metric, known) for name, metric in result.metrics.items()}
    places = [f"the facet {name}" for name in facets if facets[name] != result.facets[name]]
    places += [f"the table {name}" for name in tables if tables[name] is not result.tables[name]]
    places += [f"the metric {name}" for name in metrics if metrics[name] != result.metrics[name]]
    figures = {name: _mask_figure(figure, known) for name, figure in result.figures.items()}
    places += [f"the figure {name}" for name in figures if figures[name] != result.figures[name]]
    facets = mask_names(facets, known)
    metrics = mask_names(metrics, known)
    if facets.keys() != result.facets.keys() or metrics.keys() != result.metrics.keys():
        places.append("a name")
    if places:
        notes.append(mask_text(masking_note(places), known))
    written_names = [mask_text(name, known) for name in result.written_names]
    return replace(
        result, metrics=metrics, facets=facets, tables=tables, figures=figures, notes=notes, written_names=written_names
    )


def masking_note(places: Sequence[str]) -> str:
    """Say where credentials were masked."""
    listed = ", ".join(places[:MAX_PLACES_IN_NOTE])
    more = f" and {len(places) - MAX_PLACES_IN_NOTE:,} more" if len(places) > MAX_PLACES_IN_NOTE else ""
    return f"A credential was masked in {listed}{more}."
