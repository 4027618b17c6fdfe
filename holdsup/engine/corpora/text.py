"""Readers of text: JSON Lines and plain files, either of which may be compressed with gzip or zstd."""

import codecs
import io
import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.json

from holdsup.engine.corpora.compression import open_decompressed
from holdsup.engine.corpora.documents import texts_as_units
from holdsup.engine.corpora.errors import report_unreadable
from holdsup.engine.corpora.spec import COMPRESSION_BY_ENDING
from holdsup.engine.corpora.units import ReadExtent, ReadTask, Units
from holdsup.errors import HoldsupError
from holdsup.files import MB, decode_text

BLOCK_BYTES = 4 * MB
TASK_BYTES = 32 * MB
MAX_DOCUMENT_BYTES = 256 * MB
END_OF_FILE = 2**62  # a byte offset beyond any file


def _too_long_error(path: Path) -> HoldsupError:
    return HoldsupError(f"a document is over the limit of {MAX_DOCUMENT_BYTES // MB} MB", "Split it.", path)


def jsonl_tasks(path: Path, field: str) -> list[ReadTask]:
    """Cut a JSON Lines file into tasks. A compressed one can only be read from its start, so it is one task."""
    size = path.stat().st_size
    if path.suffix.lower() in COMPRESSION_BY_ENDING:
        read = partial(_read_jsonl, path, field, 0, END_OF_FILE)
        return [ReadTask(read, disk_bytes=size, extents=[ReadExtent(path, size)])]
    tasks = []
    for start in range(0, size, TASK_BYTES):
        stop = min(start + TASK_BYTES, size)
        read = partial(_read_jsonl, path, field, start, stop)
        tasks.append(ReadTask(read, disk_bytes=stop - start, extents=[ReadExtent(path, stop)]))
    return tasks


def _read_jsonl(path: Path, field: str, start: int, stop: int) -> Iterator[Units]:
    """Yield, in batches, the documents whose lines begin in the bytes [start, stop)."""
    with report_unreadable(path), open_decompressed(path) as file:
        position = 0
        if start > 0:
            # The line that holds the byte before `start` belongs to an earlier task.
            file.seek(start - 1)
            position = start - 1 + len(_read_rest_of_line(file, path))
        while position < stop:
            block = file.read(min(BLOCK_BYTES, stop - position))
            if not block:
                return
            if not block.endswith(b"\n"):
                block += _read_rest_of_line(file, path)
            texts = _parse_with_arrow(block, field)
            if not texts:
                texts = _parse_line_by_line(block, field, path, block_start=position)
            yield texts_as_units(texts)
            position += len(block)


def _read_rest_of_line(file: io.BufferedIOBase, path: Path) -> bytes:
    line = file.readline(MAX_DOCUMENT_BYTES)
    if len(line) == MAX_DOCUMENT_BYTES:
        raise _too_long_error(path)
    return line


def _parse_with_arrow(block: bytes, field: str) -> pa.Array | None:
    """Parse whole lines quickly. Return None if Arrow refuses one, or if one has no text."""
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(pa.schema([(field, pa.string())]), unexpected_field_behavior="ignore"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    column = table[field]
    if column.null_count:
        return None
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _parse_line_by_line(block: bytes, field: str, path: Path, block_start: int) -> pa.Array:
    """Parse a block that Arrow refused, or report its faulty line.

    There may be none: scraped text holds lone surrogates, which Arrow refuses but which are no fault of the file.
    """
    texts = []
    for line_number, raw_line in enumerate(block.split(b"\n"), 1):
        line = raw_line.removeprefix(codecs.BOM_UTF8).strip()
        if not line:
            continue
        try:
            texts.append(json.loads(line.decode())[field].encode(errors="surrogatepass"))
        except (ValueError, RecursionError, KeyError, TypeError, AttributeError) as error:
            cause, remedy = _explain_bad_line(line, field, error)
            raise HoldsupError(cause, remedy, path, _count_lines(path, block_start) + line_number) from None
    return pa.array(texts, pa.large_binary())


def _explain_bad_line(line: bytes, field: str, error: Exception) -> tuple[str, str]:
    """Return the cause and the remedy to report."""
    if line.startswith(b"["):
        return "this is a JSON list", "Give one JSON object a line, as `jq -c '.[]'` writes them."
    if isinstance(error, UnicodeDecodeError):
        return "this is not UTF-8 text", "Save the file as UTF-8; name a compressed one .gz or .zst."
    if isinstance(error, ValueError | RecursionError):
        return "this line is not JSON", "Give one JSON object a line; the file may be cut short."
    return f"this line has no text under '{field}'", "Name the right field with --field."


def _count_lines(path: Path, stop: int) -> int:
    """Count the lines that end before the byte `stop`."""
    lines = 0
    with open_decompressed(path) as file:
        for position in range(0, stop, BLOCK_BYTES):
            lines += file.read(min(BLOCK_BYTES, stop - position)).count(b"\n")
    return lines


def plain_text_tasks(paths: Sequence[Path]) -> list[ReadTask]:
    """Make tasks of files that are one document each. Small ones share a task."""
    tasks = []
    group: list[ReadExtent] = []
    group_bytes = 0
    for path in paths:
        size = path.stat().st_size
        group.append(ReadExtent(path, size))
        group_bytes += size
        if group_bytes >= BLOCK_BYTES:
            tasks.append(_plain_text_task(group, group_bytes))
            group = []
            group_bytes = 0
    if group:
        tasks.append(_plain_text_task(group, group_bytes))
    return tasks


def _plain_text_task(files: list[ReadExtent], disk_bytes: int) -> ReadTask:
    return ReadTask(partial(_read_plain_text, [file.path for file in files]), disk_bytes, extents=files)


def _read_plain_text(paths: Sequence[Path]) -> Iterator[Units]:
    texts = [decode_text(_read_whole_file(path), path).encode() for path in paths]
    yield texts_as_units(pa.array(texts, pa.large_binary()))


def _read_whole_file(path: Path) -> bytes:
    data = bytearray()
    with report_unreadable(path), open_decompressed(path) as file:
        while block := file.read(BLOCK_BYTES):
            data += block
            if len(data) > MAX_DOCUMENT_BYTES:
                raise _too_long_error(path)
    return bytes(data)
