"""Readers of text: JSON Lines (plain, gzip or zstd) and plain files."""

import codecs
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.json

from holdsup.engine.corpora.documents import documents
from holdsup.engine.corpora.units import Task, Units
from holdsup.errors import HoldsupError, first_line
from holdsup.files import MB, decode_text

COMPRESSED = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
BLOCK_BYTES = 4 * MB
TASK_BYTES = 32 * MB
MAX_DOCUMENT_BYTES = 256 * MB


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a corpus file into an error that names it."""
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        remedy = "It may be cut short or corrupt: fetch it again, or check --format."
        raise HoldsupError(f"cannot read it ({first_line(error)})", remedy, path) from None


def _open(path: Path) -> pa.NativeFile:
    return pa.input_stream(str(path), compression=COMPRESSED.get(path.suffix.lower()))


def _too_long(path: Path) -> HoldsupError:
    return HoldsupError(f"a document is over the limit of {MAX_DOCUMENT_BYTES // MB} MB", "Split it.", path)


def jsonl_tasks(path: Path, field: str) -> list[Task]:
    size = path.stat().st_size
    if path.suffix.lower() in COMPRESSED:
        return [Task(partial(_read_jsonl, path, field, 0, None), size, [(path, size)])]
    spans = [(start, min(start + TASK_BYTES, size)) for start in range(0, size, TASK_BYTES)]
    return [Task(partial(_read_jsonl, path, field, a, b), b - a, [(path, b)]) for a, b in spans]


def _read_jsonl(path: Path, field: str, start: int, stop: int | None) -> Iterator[Units]:
    """The lines that begin in [start, stop)."""
    with blaming(path), io.BufferedReader(_open(path)) as file:

        def rest_of_line() -> bytes:
            if len(line := file.readline(MAX_DOCUMENT_BYTES)) == MAX_DOCUMENT_BYTES:
                raise _too_long(path)
            return line

        if start:
            file.seek(start - 1)
            start += len(rest_of_line()) - 1
        while (stop is None or start < stop) and (block := file.read(min(BLOCK_BYTES, (stop or 2**62) - start))):
            if not block.endswith(b"\n"):
                block += rest_of_line()
            yield documents(_parse_quickly(block, field) or _parse_line_by_line(block, field, path, start))
            start += len(block)


def _parse_quickly(block: bytes, field: str) -> pa.Array | None:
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
    return None if column.null_count else column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _parse_line_by_line(block: bytes, field: str, path: Path, start: int) -> pa.Array:
    """Find the line that Arrow refused. Scraped text holds lone surrogates, which are no fault of the file."""
    texts = []
    for number, line in enumerate(block.split(b"\n"), 1):
        if not (line := line.removeprefix(codecs.BOM_UTF8).strip()):
            continue
        try:
            texts.append(json.loads(line.decode())[field].encode(errors="surrogatepass"))
            continue
        except UnicodeDecodeError:
            cause = "this is not UTF-8 text"
            remedy = "Save the file as UTF-8; name a compressed one .gz or .zst."
        except (ValueError, RecursionError):
            cause, remedy = "this line is not JSON", "Give one JSON object a line; the file may be cut short."
        except (KeyError, TypeError, AttributeError):
            cause, remedy = f"this line has no text under '{field}'", "Name the right field with --field."
        if line.startswith(b"["):
            cause, remedy = "this is a JSON list", "Give one JSON object a line, as `jq -c '.[]'` writes them."
        with _open(path) as file:
            before = sum(file.read(min(BLOCK_BYTES, start - at)).count(b"\n") for at in range(0, start, BLOCK_BYTES))
        raise HoldsupError(cause, remedy, path, before + number)
    return pa.array(texts, pa.large_binary())


def plain_tasks(paths: Sequence[Path]) -> list[Task]:
    """Each file is one document; small ones share a task."""
    groups: list[list[tuple[Path, int]]] = []
    room = 0
    for path in paths:
        if room <= 0:
            groups.append([])
            room = BLOCK_BYTES
        groups[-1].append((path, path.stat().st_size))
        room -= groups[-1][-1][1]
    return [Task(partial(_read_plain, [p for p, _ in group]), sum(n for _, n in group), group) for group in groups]


def _read_plain(paths: Sequence[Path]) -> Iterator[Units]:
    texts = []
    for path in paths:
        with blaming(path), _open(path) as file:
            data = bytearray()
            while block := file.read(BLOCK_BYTES):
                data += block
                if len(data) > MAX_DOCUMENT_BYTES:
                    raise _too_long(path)
        texts.append(decode_text(bytes(data), path).encode())
    yield documents(pa.array(texts, pa.large_binary()))
