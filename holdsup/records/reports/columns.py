"""The columns of an entry's tables, as a check names them."""

from typing import TYPE_CHECKING

from holdsup.credentials.masking import mask_text
from holdsup.records.evidence.entry import Entry
from holdsup.records.text.values import column_identifiers

if TYPE_CHECKING:
    import pyarrow as pa


def describe_columns(entry: Entry) -> dict[str, dict[str, str]]:
    """Return, for each table, the type of each column by its identifier. No row is read."""
    if entry.problem or not entry.tables:
        return {}
    import pyarrow.parquet as pq

    columns = {}
    for name, stored in entry.tables.items():
        schema = pq.read_schema(entry.folder / stored.file)
        identifiers = column_identifiers(list(map(mask_text, schema.names)))
        columns[name] = dict(zip(identifiers, map(_type_name, schema.types), strict=True))
    return columns


def _type_name(column_type: "pa.DataType") -> str:
    from pyarrow import types

    if types.is_dictionary(column_type):
        return _type_name(column_type.value_type)
    if types.is_integer(column_type):
        return "integer"
    if types.is_floating(column_type):
        return "float"
    if types.is_boolean(column_type):
        return "boolean"
    return "text" if types.is_string(column_type) or types.is_large_string(column_type) else "other"
