"""Which of a record's files git ignores. Those are private, and are not published."""

import os
from functools import cache
from pathlib import Path

from holdsup.records.evidence import git
from holdsup.records.evidence.paths import RealPaths


class IgnoredFiles:
    """Answers `path in ignored` for a path relative to the record. Git is asked once for each repository."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._outermost = git.repository_of(root)
        self._real_folder = RealPaths().of_folder
        self._ignored_by_repository: dict[Path, set[str]] = {}
        self._repository_of = cache(git.repository_of)
        self._ignored_folders: dict[str, bool] = {}
        if self._outermost and self._is_ignored_folder(str(root / "record")):
            self._outermost = None  # a repository that ignores the whole record is not the record's own

    def __contains__(self, path: str) -> bool:
        """Say whether git ignores a file, or the file that it is a link to."""
        if self._outermost is None:
            return False
        full_path = os.path.normpath(self._root / path)
        return self._is_ignored(full_path) or self._is_ignored(os.path.realpath(full_path))

    def among(self, paths: list[str]) -> frozenset[str]:
        """Return those of many files that git ignores. Each folder is looked at once."""
        if self._outermost is None:
            return frozenset()
        names_by_folder: dict[str, set[str]] = {}
        for path in paths:
            folder, slash, name = path.rpartition("/")
            names_by_folder.setdefault(folder + slash, set()).add(name)
        candidates = []
        for folder, names in names_by_folder.items():
            candidates += [folder + name for name in names & self._names_worth_asking(str(self._root / folder))]
        return frozenset(path for path in candidates if path in self)

    def _names_worth_asking(self, folder: str) -> set[str]:
        """Return the names in a folder that are links, or that git lists; or all, if the folder itself is ignored."""
        real_folder = self._real_folder(folder)
        with os.scandir(folder) as children:
            if self._is_ignored_folder(folder) or self._is_ignored_folder(real_folder):
                return {child.name for child in children}
            names = {child.name for child in children if child.is_symlink()}
        return names.union(map(os.path.basename, self._listed_for(real_folder)))

    def _is_ignored(self, path: str) -> bool:
        folder = os.path.dirname(path)
        return path in self._listed_for(folder) or self._is_ignored_folder(folder)

    def _is_ignored_folder(self, folder: str) -> bool:
        if folder not in self._ignored_folders:
            is_topmost = folder == os.path.dirname(folder)
            self._ignored_folders[folder] = not is_topmost and self._is_ignored(folder)
        return self._ignored_folders[folder]

    def _listed_for(self, folder: str) -> set[str]:
        """Return all that the repository of a folder ignores. One outside the record's own has no say."""
        repository = self._repository_of(Path(folder))
        if not repository or not self._outermost or not repository.is_relative_to(self._outermost):
            return set()
        if repository not in self._ignored_by_repository:
            self._ignored_by_repository[repository] = {str(repository / name) for name in git.all_ignored(repository)}
        return self._ignored_by_repository[repository]
