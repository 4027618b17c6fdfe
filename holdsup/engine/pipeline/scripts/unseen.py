"""The safe side: which files a run may have read, when its tracer could not see everything."""

import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from holdsup.engine.pipeline.scripts.trace import normalise
from holdsup.engine.pipeline.scripts.user_files import SCRIPT_ENDINGS, UserFiles, is_code
from holdsup.files import MB
from holdsup.records.evidence import git
from holdsup.records.site.output import MANIFEST
from holdsup.records.text.config import CONFIG_FILES, RecordConfig

# A word that has a dot or a slash in it, or stands alone in quotes.
_LIKE_A_PATH = re.compile(r"""(?<![\w*./-])[\w*-]*[./][\w*./-]*|(?<=["'])[\w-]+(?=["'])""")
GIT_SETTINGS = (".gitignore", ".gitattributes")


class Mentions:
    """The words in a run's command and code that could be paths."""

    def __init__(self, command: Iterable[str], inputs: Iterable[Path]) -> None:
        code = [file for file in inputs if is_code(file) and file.stat().st_size < MB]
        texts = [*command, *(file.read_text("utf-8", errors="replace") for file in code)]
        self.words = {word for text in texts for word in _LIKE_A_PATH.findall(text)}
        self._names = {os.path.basename(word) for word in self.words}
        self._patterns = [name for name in self._names if "*" in name and name.strip("*.")]

    def could_mean(self, path: str) -> bool:
        """Say whether a file's name is mentioned, or a pattern that it fits."""
        name = os.path.basename(path)
        return name in self._names or any(fnmatchcase(name, pattern) for pattern in self._patterns)

    def paths_from(self, folders: Iterable[Path]) -> set[str]:
        """Return what the words would name from each of some folders. A pattern names the folder that it is in."""
        words = {os.path.dirname(word.partition("*")[0]) if "*" in word else word for word in self.words}
        plain_words = [word for word in words if word.strip("./")]
        return {normalise(os.path.join(folder, word)) for folder in folders for word in plain_words}


def folders_of_scripts(users: UserFiles, named: Iterable[str], program: str) -> list[Path]:
    """Return the folder of each script in the record that a command names or is."""
    paths = [path for path in {*named, program} if users.within_record(path) and path in users]
    scripts = [path for path in paths if os.path.isfile(path) and (path == program or path.endswith(SCRIPT_ENDINGS))]
    return sorted({Path(path).parent for path in scripts})


def files_that_may_be_read(
    users: UserFiles, config: RecordConfig, places: Iterable[str], left_by_others: Collection[str], mentions: Mentions
) -> list[str]:
    """List the files at or below some places that git tracks or would track, less the record's own.

    A file that other runs left counts only if it is mentioned, or scripts in one folder would stale each other.
    """
    root = users.root
    files = set()
    for place in places:
        if users.within_record(place) is not None and place in users:
            files.update(git.files_to_track(root, Path(place)) if os.path.isdir(place) else [Path(place)])
    item_folders = {root / scheme.folder for scheme in config.schemes.values()}
    config_files = {root / name for name in CONFIG_FILES}
    sites = {file.parent for file in files if file.name == MANIFEST}

    def counts(file: Path) -> bool:
        is_item = file.parent in item_folders and file.suffix == ".md"
        if is_item or file in config_files or file.name in GIT_SETTINGS or not sites.isdisjoint(file.parents):
            return False
        return users.within_record(str(file)) not in left_by_others or mentions.could_mean(file.name)

    return sorted(str(file) for file in files if counts(file))
