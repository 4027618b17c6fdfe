"""The folders that Hugging Face's `datasets` writes, in which not every file is data.

`save_to_disk` lists a dataset's shards in state.json, and gives each split of a DatasetDict a folder of its own.
`map` and `filter` then leave their results beside the shards, as cache-*.arrow.
"""

import re
from itertools import groupby
from pathlib import Path

from holdsup.files import expand_paths, read_json

METADATA_NAMES = ("state.json", "dataset_info.json", "dataset_dict.json")
CACHE_NAME = re.compile(r"cache-.*\.arrow")


def with_listed_shards(paths: list[Path]) -> list[Path]:
    """Among the files found in a folder, replace those of each saved dataset by the shards that it lists."""
    files: list[Path] = []
    listed_folders = set()
    for folder, own_files in groupby(paths, key=lambda path: path.parent):
        if folder in listed_folders:
            continue
        if shards := _listed_shards(folder):
            listed_folders.add(folder)
            files += expand_paths(shards)
        else:
            files += own_files
    return files


def without_by_products(paths: list[Path]) -> list[Path]:
    """Leave out the metadata of Arrow data, and the caches that lie beside shards that are given too."""
    arrow_files = [path for path in paths if path.suffix == ".arrow"]
    if not arrow_files:
        return paths
    folders_of_shards = {path.parent for path in arrow_files if not CACHE_NAME.fullmatch(path.name)}

    def is_by_product(path: Path) -> bool:
        is_cache = bool(CACHE_NAME.fullmatch(path.name)) and path.parent in folders_of_shards
        return is_cache or path.name in METADATA_NAMES

    return [path for path in paths if not is_by_product(path)]


def splits_of(paths: list[Path]) -> list[str]:
    """Return the names of the splits of a DatasetDict that these files are from."""
    folders = dict.fromkeys(path.parent for path in paths if path.suffix == ".arrow")
    return [folder.name for folder in folders if (folder.parent / "dataset_dict.json").is_file()]


def _listed_shards(folder: Path) -> list[Path]:
    state_path = folder / "state.json"
    if not state_path.is_file():
        return []
    state = read_json(state_path)
    try:
        return [folder / shard["filename"] for shard in state["_data_files"]]
    except (KeyError, TypeError):  # it is another program's state.json
        return []
