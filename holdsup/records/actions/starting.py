"""Starting a record: an empty one, or an example; and its skill file for coding agents."""

import json
import shutil
from itertools import chain
from pathlib import Path

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import folder_within, temporary_name, write_atomically
from holdsup.records.text.config import CONFIG_FILES, DEFAULT_SCHEMES
from holdsup.templates import TEMPLATES

EXAMPLE_MARKER = ".holdsup-example"
EXAMPLE_STUDIES = {"real-counts": "index-study.yaml"}  # what `init --example` offers, with the study to run first
PROJECT_FILES = {"README", "CHANGELOG", "CONTRIBUTING", "LICENSE"}  # Markdown that is no note
SKILL_FOLDER = ".claude/skills/holdsup"


def init_record(root: Path) -> None:
    """Make the default folders and a config, leaving alone whatever is there."""
    if any((root / name).exists() for name in CONFIG_FILES):
        return
    for scheme in DEFAULT_SCHEMES.values():
        (root / scheme.folder).mkdir(parents=True, exist_ok=True)
    _ignore_site(root)
    quoted_title = json.dumps(root.resolve().name, ensure_ascii=False)
    starter = (TEMPLATES / "starters/holdsup.yaml").read_text("utf-8")
    write_atomically(root / "holdsup.yaml", starter.replace("$title", quoted_title).encode())


def has_loose_notes(root: Path) -> bool:
    """Say whether a folder, or one directly in it, holds Markdown that a new record would not read."""
    paths = chain(root.glob("*.md"), root.glob("[!.]*/*.md"))
    return any(path.stem.upper() not in PROJECT_FILES for path in paths)


def init_example(root: Path, name: str) -> None:
    """Copy an example record, with its theories and studies, into a new or empty folder."""
    if name not in EXAMPLE_STUDIES:
        raise HoldsupError(f"there is no example '{name}'", suggest_choice(name, EXAMPLE_STUDIES))
    _require_empty(root, f"Give the example a new one: holdsup init DIR --example {name}.")
    _copy_template(name, root, further_files={})
    _ignore_site(root)


def _ignore_site(root: Path) -> None:
    if not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", b"/site/\n/site-markdown/\n")


def write_skill(root: Path) -> Path:
    """Write the file from which a coding agent learns the commands, leaving alone one that is there."""
    path = folder_within(root, SKILL_FOLDER) / "SKILL.md"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, (TEMPLATES / "starters/agent-skill.md").read_bytes())
    return path


def copy_example(root: Path) -> bool:
    """Copy the example record into a new or empty folder. Return False for one that holds it already, edits and all."""
    if (root / "study.yaml").is_file() and (root / EXAMPLE_MARKER).is_file():
        return False
    _require_empty(root, "Give the demo a new one: holdsup demo DIR.")
    _copy_template("example", root, {EXAMPLE_MARKER: "Made by `holdsup demo`, which may be run here again.\n"})
    return True


def _require_empty(root: Path, remedy: str) -> None:
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise HoldsupError("this is not an empty folder", remedy, root)


def _copy_template(name: str, root: Path, further_files: dict[str, str]) -> None:
    """Copy a folder of the templates, and write further files in it. A new folder appears whole or not at all."""
    root.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_name(root.resolve())
    shutil.copytree(
        TEMPLATES / name, temporary, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
    )
    for file_name, text in further_files.items():
        (temporary / file_name).write_text(text)
    if root.exists():  # it may be the working folder, which must not be replaced
        for child in temporary.iterdir():
            child.rename(root / child.name)
        temporary.rmdir()
    else:
        temporary.rename(root)
