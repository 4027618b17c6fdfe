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
    folder: Path

    def has(self, part: str) -> bool:
        return (self.folder / part).is_dir()

    def save(self, part: str, tables: Mapping[str, pd.DataFrame]) -> None:
        scratch = temporary_name(self.folder / part)
        scratch.mkdir()
        try:
            for name, table in tables.items():
                write_durably(scratch / f"{name}.parquet", table.to_parquet(index=False))
            os.rename(scratch, self.folder / part)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def load(self, part: str) -> dict[str, pd.DataFrame]:
        return {path.stem: pd.read_parquet(path) for path in sorted((self.folder / part).iterdir())}


@contextmanager
def workspace(folder: Path | None) -> Iterator[Workspace]:
    """The given folder, which must serve one config only, or else a temporary one."""
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        yield Workspace(folder)
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Workspace(Path(temporary))
