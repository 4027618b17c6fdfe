"""The versions of the installed packages that a run imported, from the files that it opened."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

_IN_SITE = re.compile(r"(?P<site>.*[/\\](?:site|dist)-packages)[/\\](?:__pycache__[/\\])?(?P<top>\w+)")
MODULE_ENDINGS = (".py", ".pyc", ".so", ".pyd")
START_UP_MODULES = ("_distutils_hack", "_virtualenv", "__editable__")  # Python loads these for every script


def top_level_name(path: str) -> str | None:
    """Return the name under which an installed file's package is imported, or None for any other file."""
    match = _IN_SITE.match(path)
    return match["top"] if match else None


def imported_versions(opened: Iterable[str]) -> dict[str, str]:
    """Return the version of each distribution of which a module was opened, by its name."""
    imported = defaultdict(set)
    for path in opened:
        match = _IN_SITE.match(path)
        if match and path.endswith(MODULE_ENDINGS) and not match["top"].startswith(START_UP_MODULES):
            imported[match["site"]].add(match["top"])
    versions = {}
    for site, names in imported.items():
        metadata_folders = _metadata_folders(site)
        distributions = names & metadata_folders.keys()
        if named_otherwise := names - distributions:  # as scikit-learn is imported as sklearn
            distributions |= {name for name, folder in metadata_folders.items() if named_otherwise & _provides(folder)}
        for name in distributions:
            _, version, *_ = metadata_folders[name].stem.split("-")
            versions[name.replace("_", "-")] = version
    return dict(sorted(versions.items()))


def _metadata_folders(site: str) -> dict[str, Path]:
    """Return the folders named like `numpy-2.1.0.dist-info`, by their distribution."""
    names = [name for name in os.listdir(site) if re.fullmatch(r"[^-]+-.+\.(dist|egg)-info", name)]
    return {name.partition("-")[0].lower(): Path(site, name) for name in names}


@functools.cache
def _provides(metadata_folder: Path) -> set[str]:
    """Return the names that a distribution is imported under."""
    for listing in (metadata_folder / "top_level.txt", metadata_folder / "RECORD"):
        if listing.is_file():
            return set(re.findall(r"(?m)^\w+", listing.read_text("utf-8", errors="replace")))
    return set()
