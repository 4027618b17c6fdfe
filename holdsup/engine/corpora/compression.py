"""Opening a file of text that may be compressed."""

import io
import sys
from pathlib import Path

import pyarrow as pa

from holdsup.engine.corpora.spec import COMPRESSION_BY_ENDING

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZstdError = zstd.ZstdError


def open_decompressed(path: Path) -> io.BufferedIOBase:
    """Open a file, to read what it holds once decompressed. Its ending says whether and how it is compressed."""
    compression = COMPRESSION_BY_ENDING.get(path.suffix.lower())
    if compression != "zstd":
        return io.BufferedReader(pa.input_stream(str(path), compression=compression))
    # `zstd --long` makes windows of up to 2 GB. Arrow reads none over 128 MB, and has no setting for that.
    window = zstd.DecompressionParameter.window_log_max
    _, largest = window.bounds()
    return zstd.ZstdFile(path, options={window: largest})
