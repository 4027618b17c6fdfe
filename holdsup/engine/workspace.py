"""Finished parts of a long computation, kept on disk so that it can resume."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from holdsup.files import temporary_name, write_durably


@dataclass
class Workspace:
    """A folder with one subfolder of Parquet tables for each finished part."""

    folder: Path

    def has(self, part: str) -> bool:
        """Say whether this part has been saved."""
        return (self.folder / part).is_dir()

    def save(self, part: str, tables: Mapping[str, pd.DataFrame]) -> None:
        """Save a part's tables. They appear together by one rename, so an interruption leaves no half of a part."""
        scratch = temporary_name(self.folder / part)
        scratch.mkdir()
        try:
            for name, table in tables.items():
                write_durably(scratch / f"{name}.parquet", table.to_parquet(index=False))
            os.rename(scratch, self.folder / part)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def load(self, part: str) -> dict[str, pd.DataFrame]:
        """Read a saved part's tables, by name."""
        return {path.stem: pd.read_parquet(path) for path in sorted((self.folder / part).iterdir())}


@contextmanager
def open_workspace(folder: Path | None) -> Iterator[Workspace]:
    """Yield a workspace in this folder, which must serve one config only, or in a temporary one if it is None."""
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        yield Workspace(folder)
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Workspace(Path(temporary))
