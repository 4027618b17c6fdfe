"""Reporting a corpus file that a library cannot read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError  # NumPy raises it for a damaged header

import pyarrow as pa

from holdsup.engine.corpora.compression import ZstdError
from holdsup.errors import HoldsupError, first_line


@contextmanager
def report_unreadable(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a corpus file into an error that names the file."""
    try:
        yield
    except (OSError, EOFError, TokenError, ValueError, pa.ArrowException, ZstdError) as error:
        remedy = "It may be cut short or corrupt: fetch it again, or check --format."
        raise HoldsupError(f"cannot read it ({first_line(error)})", remedy, path) from None
