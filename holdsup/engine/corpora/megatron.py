"""Megatron and GPT-NeoX .bin and .idx files, as documents or in the order of training.

The .bin file holds sequences of ids, end to end. After its header, the .idx file holds three arrays: each
sequence's length in tokens, each sequence's offset in bytes, and the sequence at which each document begins.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from holdsup.engine.corpora.errors import report_unreadable
from holdsup.engine.corpora.finding import megatron_order_files
from holdsup.engine.corpora.rows import IndexedRows, RowReader, StreamRows
from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.corpora.stream import Shard, TokenStream
from holdsup.engine.corpora.units import Units, edges_from_lengths
from holdsup.errors import HoldsupError

HEADER = struct.Struct("<9sQBQQ")
MAGIC = b"MMIDIDX\0\0"
DTYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}  # by their code; 6 and 7 are floats
LENGTH = np.dtype("<i4")
OFFSET = np.dtype("<i8")
BOUNDARY = np.dtype("<i8")
BYTES_PER_SEQUENCE = LENGTH.itemsize + OFFSET.itemsize
MISMATCH_REMEDY = "One of the files is cut short or from another dataset: fetch them again."
SHARD_NUMBER = re.compile(r"-\d+-of-\d+$")
DOCUMENTS_NAME_ENDING = "_text_document"  # that Megatron's preprocessing gives its output
SAMPLE_SEQUENCES = 4096  # of an index's start, to tell rows from documents
# GPT-NeoX names its order files for the sequence length, the seed and the way of packing. These ways pad or cut rows.
PADDED_ORDER_NAME = re.compile(r"_(?P<sequence_length>\d+)sl_\d+s_(pack_until_overflow|unpacked)pi")


class MegatronIndex:
    """An .idx file, with its .bin as `stream`. Parts are read as they are needed, since it can run to gigabytes."""

    def __init__(self, data_path: Path, vocabulary_size: int) -> None:
        self.path = data_path.with_suffix(".idx")
        if not self.path.is_file():
            raise HoldsupError(f"there is no {self.path.name} beside it", "Fetch that too.", data_path)
        with open(self.path, "rb") as file:
            header = file.read(HEADER.size).ljust(HEADER.size)
        magic, version, dtype_code, self.sequence_count, self.boundary_count = HEADER.unpack(header)
        if magic != MAGIC or version != 1 or dtype_code not in DTYPES:
            raise HoldsupError("this is not a version 1 MMIDIDX index of token ids", "Check --format.", self.path)
        self._check_own_size()

        dtype = np.dtype(DTYPES[dtype_code])
        data_bytes = data_path.stat().st_size
        expected_bytes = int(self._byte_offsets()[-1]) + int(self._lengths()[-1]) * dtype.itemsize
        if data_bytes != expected_bytes:
            cause = f"it has {data_bytes:,} bytes, and its index says {expected_bytes:,}"
            raise HoldsupError(cause, MISMATCH_REMEDY, data_path)
        shard = Shard(data_path, header_bytes=0, token_count=data_bytes // dtype.itemsize)
        self.stream = TokenStream([shard], dtype, vocabulary_size)

    def token_ranges(self, sequences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the tokens at which these sequences begin, and those at which they end."""
        if len(sequences) and (sequences.min() < 0 or sequences.max() >= self.sequence_count):
            cause = f"a sequence beyond its {self.sequence_count:,} is asked for"
            raise HoldsupError(cause, MISMATCH_REMEDY, self.path)
        begins = np.array(self._byte_offsets()[sequences]) // self.stream.dtype.itemsize
        ends = begins + self._lengths()[sequences]
        if ((begins < 0) | (ends < begins) | (ends > len(self.stream))).any():
            raise HoldsupError("the index points past the data", MISMATCH_REMEDY, self.path)
        return begins, ends

    def document_edges(self, start: int, stop: int) -> np.ndarray:
        """Return the sequence at which each of the documents [start, stop) begins, and then where the last ends."""
        boundaries = self._map_array(BOUNDARY, self.boundary_count, offset=self.sequence_count * BYTES_PER_SEQUENCE)
        return np.array(boundaries[start : stop + 1])

    def _check_own_size(self) -> None:
        usual_size = HEADER.size + self.sequence_count * BYTES_PER_SEQUENCE + self.boundary_count * BOUNDARY.itemsize
        multimodal_size = usual_size + self.sequence_count  # one more byte for each sequence
        if self.sequence_count == 0 or self.path.stat().st_size not in (usual_size, multimodal_size):
            cause = f"its size does not fit its {self.sequence_count:,} sequences"
            raise HoldsupError(cause, MISMATCH_REMEDY, self.path)

    def _lengths(self) -> np.ndarray:
        return self._map_array(LENGTH, self.sequence_count, offset=0)

    def _byte_offsets(self) -> np.ndarray:
        return self._map_array(OFFSET, self.sequence_count, offset=self.sequence_count * LENGTH.itemsize)

    def _map_array(self, dtype: np.dtype, count: int, offset: int) -> np.ndarray:
        return np.memmap(self.path, dtype, mode="r", offset=HEADER.size + offset, shape=(count,))


class MegatronFileRows(IndexedRows):
    """The documents or the sequences of a .bin file, in file order."""

    def __init__(self, index: MegatronIndex, by_document: bool) -> None:
        row_count = index.boundary_count - 1 if by_document else index.sequence_count
        super().__init__(index.stream, row_count)
        self.index = index
        self.by_document = by_document
        if by_document:
            covers_all = row_count >= 1 and index.document_edges(row_count, row_count)[0] == index.sequence_count
            if not covers_all:
                raise HoldsupError("this index does not mark documents", "Use --unit sequence.", index.path)

    def _token_edges(self, start: int, stop: int) -> np.ndarray:
        sequence_edges = self.index.document_edges(start, stop) if self.by_document else np.arange(start, stop + 1)
        first_sequence = sequence_edges[0]
        begins, ends = self.index.token_ranges(np.arange(first_sequence, sequence_edges[-1]))
        goes_backward = (np.diff(sequence_edges) < 0).any()
        has_gaps = (begins[1:] != ends[:-1]).any()
        if goes_backward or has_gaps:
            raise HoldsupError("the index's sequences do not follow one another", MISMATCH_REMEDY, self.index.path)
        if len(ends) == 0:  # these documents are all empty
            return np.zeros_like(sequence_edges)
        token_edges = np.concatenate([begins[:1], ends])
        return token_edges[sequence_edges - first_sequence]


class MegatronTrainingRows(StreamRows):
    """The rows of training, which three order files define.

    The doc file lists documents in a shuffled order. The sample file gives where each sample starts: a position in
    that list, and an offset in that document. A sample runs on to the first token of the next one, inclusive.
    The shuffle file says which sample each row is.

    GPT-NeoX can instead pack whole documents. It then cuts a long sample, and pads a short one. Padding is left out.
    """

    def __init__(self, index: MegatronIndex, shuffle_path: Path) -> None:
        self.index = index
        self.order_paths = megatron_order_files(shuffle_path)
        _, sample_starts, sample_order = self._map_order_files()
        if sample_starts.ndim != 2 or sample_order.ndim != 1 or not 0 < len(sample_order) < len(sample_starts):
            raise HoldsupError("it does not fit the sample file beside it", MISMATCH_REMEDY, shuffle_path)
        super().__init__(index.stream, row_count=len(sample_order))
        self.path = shuffle_path
        padded_name = PADDED_ORDER_NAME.search(shuffle_path.name)
        self.is_padded = padded_name is not None
        self.row_length = int(padded_name["sequence_length"]) + 1 if padded_name else self._read_batch(0, 1).size
        self.token_count = self.row_count * self.row_length
        self.disk_bytes = self.token_count * index.stream.dtype.itemsize

    def read(self, start: int, stop: int) -> Iterator[Units]:
        """Yield the rows [start, stop) in batches."""
        for batch_start, batch_stop in self.batch_ranges(start, stop):
            units = self._read_batch(batch_start, batch_stop)
            if not self.is_padded and (units.ends - units.begins != self.row_length).any():
                remedy = f"{MISMATCH_REMEDY} Keep the names that GPT-NeoX gave them, which say how it packed the rows."
                raise HoldsupError("its rows come out at different lengths", remedy, self.path)
            yield units

    def _map_order_files(self) -> list[np.ndarray]:
        arrays = []
        for path in self.order_paths:
            with report_unreadable(path):
                arrays.append(np.load(path, mmap_mode="r"))
        return arrays

    def _read_batch(self, start: int, stop: int) -> Units:
        """Read rows. Each is made of pieces, one for every document that it touches."""
        document_order, sample_starts, sample_order = self._map_order_files()
        samples = sample_order[start:stop].astype(np.int64)
        if self.is_padded and sample_starts[-1, 0] == len(document_order):
            # The last sample would end in a document past the list. GPT-NeoX trains on its first row again instead.
            samples[samples == len(sample_starts) - 2] = sample_order[0]
        try:
            first_positions, first_offsets = sample_starts[samples].astype(np.int64).T
            last_positions, last_offsets = sample_starts[samples + 1].astype(np.int64).T
            pieces_per_row = last_positions - first_positions + 1
            row_edges = edges_from_lengths(pieces_per_row)  # counted in pieces
            first_pieces = row_edges[:-1]
            # Every row's positions, from its first to its last, end to end.
            positions = np.arange(row_edges[-1]) + np.repeat(first_positions - first_pieces, pieces_per_row)
            begins, ends = self.index.token_ranges(np.array(document_order[positions]))
        except (IndexError, ValueError):
            raise HoldsupError("the shuffle files do not fit one another", MISMATCH_REMEDY, self.path) from None

        # So far the pieces are whole documents. Trim each row's first and last.
        last_pieces = row_edges[1:] - 1
        row_ends = begins[last_pieces] + last_offsets + 1
        begins[first_pieces] += first_offsets
        if (row_ends > ends[last_pieces]).any() or (begins > ends).any():
            raise HoldsupError("a sample runs past its document", MISMATCH_REMEDY, self.path)
        ends[last_pieces] = row_ends
        if self.is_padded:
            ends = begins + _cut_rows(ends - begins, row_edges, self.row_length)

        ids = self.stream.read_ranges(begins, ends)
        piece_edges = edges_from_lengths(ends - begins)  # counted in tokens
        return Units.between(ids, piece_edges[row_edges])


def _cut_rows(piece_lengths: np.ndarray, row_edges: np.ndarray, row_length: int) -> np.ndarray:
    """Return the lengths of the pieces when no row may be longer than `row_length`."""
    piece_edges = edges_from_lengths(piece_lengths)
    row_starts = np.repeat(piece_edges[row_edges[:-1]], np.diff(row_edges))
    room_left = row_length - (piece_edges[:-1] - row_starts)
    return np.clip(room_left, 0, piece_lengths)


def refuse_documents_as_rows(path: Path, row_length: int | None) -> None:
    """Refuse a Megatron .bin of documents, or its first shard, that was given as the rows of training.

    Its index tells the two apart, if that is beside it; and otherwise only its name does.
    """
    stem = SHARD_NUMBER.sub("", path.stem)
    lengths = _first_sequence_lengths(path.with_name(f"{stem}.idx"))
    holds_documents = len(set(lengths)) > 1 if lengths else stem.endswith(DOCUMENTS_NAME_ENDING)
    if holds_documents:
        remedy = (
            "Use rows in the order of training, such as Pythia's preshuffled release; "
            "or join any shards, and give --format megatron with --order."
        )
        raise HoldsupError("this file holds unshuffled documents, and not the rows of training", remedy, path)
    if lengths and row_length and lengths[0] != row_length:
        raise HoldsupError(f"its index gives rows of {lengths[0]:,} tokens", "Give that --row-length.", path)


def _first_sequence_lengths(index_path: Path) -> list[int]:
    """Return the lengths of an index's first sequences; or none, if there is no such index."""
    if not index_path.is_file():
        return []
    with open(index_path, "rb") as file:
        magic, _, _, sequence_count, _ = HEADER.unpack(file.read(HEADER.size).ljust(HEADER.size))
        if magic != MAGIC:
            return []
        return np.fromfile(file, LENGTH, count=min(sequence_count, SAMPLE_SEQUENCES)).tolist()


def open_megatron(paths: Sequence[Path], config: CorpusConfig, vocabulary_size: int) -> list[RowReader]:
    """Open .bin files: as the rows of training if an order is given, and otherwise in file order."""
    if config.order:
        if len(paths) > 1 or len(config.order) > 1:
            raise HoldsupError("shuffle files order one .bin file", "Give one of each; blends cannot be read.")
        return [MegatronTrainingRows(MegatronIndex(paths[0], vocabulary_size), Path(config.order[0]))]
    if config.steps or config.row_length:
        remedy = "Give its *shuffle_idx.npy or *shuffle_index.npy with --order."
        raise HoldsupError("a .bin file holds documents, and not the rows of training", remedy, paths[0])
    by_document = config.unit != "sequence"
    return [MegatronFileRows(MegatronIndex(path, vocabulary_size), by_document) for path in paths]
