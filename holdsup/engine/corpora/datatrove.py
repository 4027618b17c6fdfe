"""The .ds files of datatrove, each of which may have an index and a metadata file beside it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.finding import datatrove_companions
from holdsup.engine.corpora.flat import (
    CUT_SHORT_REMEDY,
    FlatFile,
    inspect_flat_file,
    require_agreement,
    separated_documents,
)
from holdsup.engine.corpora.rows import FixedLengthRows, IndexedRows, RowReader
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import TokenStream
from holdsup.errors import HoldsupError
from holdsup.files import read_text

DOCUMENT_END = np.dtype("<i8")  # the index is a headerless array of these, counted in tokens
METADATA = r".*\|(?P<bytes_per_id>[24])\n(?P<token_count>\d+)"  # it begins with the tokenizer's name


class DatatroveDocuments(IndexedRows):
    """Documents whose ends are listed in a .ds.index file."""

    def __init__(self, stream: TokenStream, index_path: Path) -> None:
        document_count = index_path.stat().st_size // DOCUMENT_END.itemsize
        super().__init__(stream, row_count=document_count)
        self.path = index_path
        if document_count == 0 or self._token_edges(document_count - 1, document_count)[-1] != len(stream):
            raise HoldsupError("the index does not end where the tokens do", CUT_SHORT_REMEDY, index_path)

    def _token_edges(self, start: int, stop: int) -> np.ndarray:
        # A document begins where the one before it ends. The index has no entry for the first one's beginning.
        if start == 0:
            edges = np.concatenate([[0], self._document_ends(0, stop)])
        else:
            edges = self._document_ends(start - 1, stop)
        goes_backward = (np.diff(edges) < 0).any()
        if goes_backward or edges[0] < 0 or edges[-1] > len(self.stream):
            raise HoldsupError("the index points backward or past the data", CUT_SHORT_REMEDY, self.path)
        return edges

    def _document_ends(self, start: int, stop: int) -> np.ndarray:
        return np.fromfile(self.path, DOCUMENT_END, count=stop - start, offset=start * DOCUMENT_END.itemsize)


def open_datatrove(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open .ds files: as rows if a row length is given, and otherwise as documents."""
    return [_open_file(path, config, vocabulary_size) for path in paths if not _was_left_empty(path)]


def _was_left_empty(path: Path) -> bool:
    """Say whether datatrove wrote nothing to this file, as when it has more tasks than inputs."""
    if path.stat().st_size > 0:
        return False
    index_path, metadata_path = datatrove_companions(path)
    metadata = _read_metadata(metadata_path)
    agreements = []  # whether each of the files beside it says that it is empty
    if index_path.is_file():
        agreements.append(index_path.stat().st_size == 0)
    if metadata:
        agreements.append(int(metadata["token_count"]) == 0)
    if not agreements or not all(agreements):
        cause = "this shard is empty, and no index or metadata beside it says that it should be"
        raise HoldsupError(cause, "Fetch it again; or remove it, if it should hold nothing.", path)
    return True


def _read_metadata(path: Path) -> re.Match[str] | None:
    return re.match(METADATA, read_text(path)) if path.is_file() else None


def _open_file(path: Path, config: CorpusConfig, vocabulary_size: int) -> RowReader:
    index_path, metadata_path = datatrove_companions(path)
    file = _inspect_with_metadata(path, metadata_path, config)
    stream = TokenStream([file.shard], file.dtype, vocabulary_size)
    # The index is opened even if it will not be used, since that shows whether the tokens are all there.
    indexed_documents = DatatroveDocuments(stream, index_path) if index_path.is_file() else None
    if config.row_length:
        return FixedLengthRows(stream, config.row_length)
    index_gives_the_units = not config.steps and config.unit != "sequence" and config.eos is None
    if indexed_documents and index_gives_the_units:
        return indexed_documents
    return separated_documents(stream, config)


def _inspect_with_metadata(path: Path, metadata_path: Path, config: CorpusConfig) -> FlatFile:
    """Find the file's layout. Its metadata, if there is any, gives the type of its ids and their number."""
    metadata = _read_metadata(metadata_path)
    if metadata is None:
        return inspect_flat_file(path, config)
    dtype_name = f"uint{8 * int(metadata['bytes_per_id'])}"
    require_agreement(metadata_path, "--dtype", config.dtype, dtype_name)
    file = inspect_flat_file(path, replace(config, dtype=dtype_name))
    if int(metadata["token_count"]) != file.shard.token_count:
        cause = f"it has {file.shard.token_count:,} tokens, and its metadata says {metadata['token_count']}"
        raise HoldsupError(cause, CUT_SHORT_REMEDY, path)
    return file
