"""Reading anyone's JSON, JSON Lines, YAML, CSV or Parquet as a result: metrics, facets and tables."""

from pathlib import Path

from holdsup.errors import HoldsupError
from holdsup.files import MB, StrPath, read_bytes, read_json, read_json_lines, read_text
from holdsup.records.text.result_contents import Contents, FileResult
from holdsup.records.text.result_documents import add_document
from holdsup.records.text.result_parquet import add_parquet
from holdsup.records.text.result_sheets import add_sheet
from holdsup.results import Figure, PngFigure
from holdsup.yamltext import parse_typed

MAX_FIGURE_BYTES = 16 * MB
SVG_PROBE_BYTES = 4096
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JSON_LINES_FILES = (".jsonl", ".ndjson")
YAML_FILES = (".yaml", ".yml")
CSV_FILES = (".csv", ".tsv")
NUMBER_FILES = (".json", *JSON_LINES_FILES, *YAML_FILES, *CSV_FILES, ".parquet")
FIGURE_FILES = (".svg", ".png")
FORMAT_NAMES = "JSON, JSON Lines, YAML, CSV and Parquet"


class NoNumber(HoldsupError):
    """A file holds no metric and no table."""


def read_result(path: Path) -> FileResult:
    """Read a file as a result, in the format that its ending names."""
    contents = Contents()
    try:
        _add_file(path, contents)
        if not contents.metrics and not contents.tables:
            raise NoNumber("there is no number in it", "Numbers in JSON and YAML must not be in quotes.")
        return contents.to_result()
    except HoldsupError as error:
        raise type(error)(error.cause, error.remedy, path, error.line) from None


def _add_file(path: Path, contents: Contents) -> None:
    ending = path.suffix.lower()
    if ending == ".json":
        add_document(read_json(path), contents)
    elif ending in JSON_LINES_FILES:
        add_document(read_json_lines(path), contents)
    elif ending in YAML_FILES:
        document = parse_typed(read_text(path), path)
        add_document({} if document is None else document, contents)
    elif ending in CSV_FILES:
        add_sheet(path, contents)
    elif ending == ".parquet":
        add_parquet(path, contents)
    else:
        raise HoldsupError(
            f"only {FORMAT_NAMES} can be imported", f"Give a file that ends in {', '.join(NUMBER_FILES)}."
        )


def read_figure(path: StrPath, caption: str) -> Figure | PngFigure:
    """Read an SVG or a PNG file as a figure."""
    data = read_bytes(path, MAX_FIGURE_BYTES)
    if data.startswith(PNG_SIGNATURE):
        return PngFigure(data, caption)
    if b"<svg" not in data[:SVG_PROBE_BYTES]:
        raise HoldsupError("a figure must be SVG or PNG", "Save it as one of those.", path)
    return Figure(data, caption)
