"""Reading nested values, as JSON and YAML hold them: numbers are metrics, text is facets, and lists are tables."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.metrics import PARTS
from holdsup.records.text.result_columns import Columns, is_number_or_null
from holdsup.records.text.result_contents import MAIN_TABLE, Contents, joined_name
from holdsup.records.text.values import Keys

MAX_DEPTH = 32
MAX_LABELS = 12  # how many of a table's own columns its inner tables repeat
MAX_LABEL_LENGTH = 200
PARENT_ROW = "parent_row"
POSITION = "position"

NestedColumns = dict[Keys, list[Any]]  # by the keys that lead to the cell within its row


class _Parent(NamedTuple):
    """Where the rows of an inner table came from."""

    labels: Columns  # the columns that identify a row of the outer table
    rows: list[int]  # for each inner row, the outer row that held it
    positions: list[int]  # and its place in that row's list


def add_document(document: Any, contents: Contents) -> None:
    """Add all that a document holds. A list of one value is that value."""
    while isinstance(document, list) and len(document) == 1:
        document = document[0]
    _add_value(document, (), contents)


def _refuse_too_deep(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise HoldsupError(f"it is nested over {MAX_DEPTH} deep", "Flatten it.")


def _add_value(value: Any, keys: Keys, contents: Contents) -> None:
    """Add the value that `keys` lead to."""
    _refuse_too_deep(len(keys))
    if isinstance(value, dict):
        parts = _metric_parts(value)
        if parts:
            contents.metrics.append((keys, parts))
        if parts.get("reason") and parts["value"] is not None:  # a metric keeps a reason only for having no value
            contents.notes.append(f"{joined_name(keys)}: {parts['reason']}")
        for key, inner in value.items():
            if key not in parts:
                _add_value(inner, (*keys, key), contents)
    elif isinstance(value, list):
        if columns := _list_as_columns(value, contents):
            add_columns(columns, "_".join(keys) or MAIN_TABLE, contents, len(keys))
            contents.add_key_table("_".join(keys), columns)
            contents.written_keys.update(keys)
    elif is_number_or_null(value):
        contents.metrics.append((keys, value))
    else:
        contents.facets.append((keys, value))


def _metric_parts(mapping: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of the metric that a mapping with a `value` describes, and otherwise none."""
    parts = {key: mapping[key] for key in PARTS if key in mapping and is_number_or_null(mapping[key])}
    if "value" not in parts:
        return {}
    if "reason" in mapping and isinstance(mapping["reason"], str | None):
        parts["reason"] = mapping["reason"]
    return parts


def _list_as_columns(values: list[Any], contents: Contents) -> Columns:
    return _as_columns([value if isinstance(value, dict) else {"value": value} for value in values], contents)


def _as_columns(rows: list[dict[str, Any]], contents: Contents) -> Columns:
    names = dict.fromkeys(chain.from_iterable(rows))
    contents.count_cells(len(names) * len(rows))
    return {name: [row.get(name) for row in rows] for name in names}


def add_columns(columns: Columns, name: str, contents: Contents, depth: int = 0, parent: _Parent | None = None) -> None:
    """Add a table. An object in a cell becomes several columns, and the lists in a column become an inner table."""
    flat: NestedColumns = {}
    lists: NestedColumns = {}
    for keys, cells in _flatten(columns, (), contents, depth):
        if _holds_inner_rows(cells):
            lists[keys] = cells
            cells = [None if type(cell) is list else cell for cell in cells]
            if cells.count(None) == len(cells):
                continue
        flat[keys] = cells

    names = contents.name_apart(list(flat), [joined_name(keys) for keys in flat])
    own = dict(zip(names, flat.values(), strict=True))
    inherited = _inherited_columns(parent, own, contents) if parent else {}
    is_only_lists = not own and not parent  # such as a matrix; a table of its rows would have no column
    if own or parent:
        links = _link_columns(parent, own | inherited, contents) if parent else {}
        name = contents.add_table(name, links | inherited | own)
    if not lists:
        return
    labels = inherited | _label_columns(own, depths=list(map(len, flat)))
    for keys, cells in lists.items():
        contents.written_keys.update(keys)
        inner_name = name if is_only_lists and keys == ("value",) else "_".join((name, *keys))
        _add_inner_table(cells, inner_name, labels, contents, depth + len(keys))


def _flatten(columns: Columns, outer: Keys, contents: Contents, depth: int) -> Iterator[tuple[Keys, list[Any]]]:
    """Yield each column with its keys. One that holds objects gives a column for each of their keys."""
    _refuse_too_deep(depth + len(outer))
    for key, cells in columns.items():
        keys = (*outer, key)
        if dict not in set(map(type, cells)):
            yield keys, cells
            continue
        others = [None if type(cell) is dict else cell for cell in cells]
        if others.count(None) < len(others):
            yield keys, others
        objects = [cell if type(cell) is dict else {} for cell in cells]
        yield from _flatten(_as_columns(objects, contents), keys, contents, depth)


def _holds_inner_rows(cells: list[Any]) -> bool:
    """Say whether a column holds lists of more than text. A list of texts stays in its cell."""
    if list not in set(map(type, cells)):
        return False
    items = chain.from_iterable(cell for cell in cells if type(cell) is list)
    return any(not isinstance(item, str | None) for item in items)


def _add_inner_table(cells: list[Any], name: str, labels: Columns, contents: Contents, depth: int) -> None:
    values: list[Any] = []
    parent = _Parent(labels, rows=[], positions=[])
    for row, cell in enumerate(cells):
        if type(cell) is list:
            values += cell
            parent.rows.extend([row] * len(cell))
            parent.positions.extend(range(len(cell)))
    add_columns(_list_as_columns(values, contents), name, contents, depth, parent)


def _label_columns(columns: Columns, depths: list[int]) -> Columns:
    """Choose the columns that best identify a row: short values, with full columns, text and integers first."""
    ranks = {}
    for (name, cells), depth in zip(columns.items(), depths, strict=True):
        types = set(map(type, cells))
        is_long = any(len(cell) > MAX_LABEL_LENGTH for cell in cells if type(cell) is str)
        if list not in types and not is_long and cells.count(None) < len(cells):
            ranks[name] = (None in cells, float in types, depth)
    best = sorted(ranks, key=ranks.__getitem__)[:MAX_LABELS]
    return {name: cells for name, cells in columns.items() if name in best}


def _inherited_columns(parent: _Parent, own: Columns, contents: Contents) -> Columns:
    """Repeat the parent's labels on each inner row. One whose name the inner rows use starts with `parent_`."""
    contents.count_cells(len(parent.labels) * len(parent.rows))
    inherited: Columns = {}
    for name, cells in parent.labels.items():
        repeated = [cells[row] for row in parent.rows]
        if repeated.count(None) < len(repeated):
            inherited[_free_name(name, "parent_", own | inherited)] = repeated
    return inherited


def _link_columns(parent: _Parent, others: Columns, contents: Contents) -> Columns:
    """Make the columns that say which outer row held each inner row, and where in its list. Both count from 0."""
    contents.count_cells(2 * len(parent.rows))
    return {
        _free_name(PARENT_ROW, "list_", others): parent.rows,
        _free_name(POSITION, "list_", others): parent.positions,
    }


def _free_name(name: str, prefix: str, taken: Columns) -> str:
    while name in taken:
        name = prefix + name
    return name
