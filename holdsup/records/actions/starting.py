"""Starting a record: an empty one, or the example; and its skill file for coding agents."""

import json
import shutil
from pathlib import Path

from holdsup.errors import HoldsupError
from holdsup.files import folder_within, temporary_name, write_atomically
from holdsup.records.text.config import CONFIG_FILES, DEFAULT_SCHEMES
from holdsup.templates import TEMPLATES

EXAMPLE_MARKER = ".holdsup-example"
SKILL_FOLDER = ".claude/skills/holdsup"


def init_record(root: Path) -> None:
    """Make the default folders and a config, leaving alone whatever is there."""
    if any((root / name).exists() for name in CONFIG_FILES):
        return
    for scheme in DEFAULT_SCHEMES.values():
        (root / scheme.folder).mkdir(parents=True, exist_ok=True)
    if not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", b"/site/\n/site-markdown/\n")
    quoted_title = json.dumps(root.resolve().name, ensure_ascii=False)
    starter = (TEMPLATES / "starters/holdsup.yaml").read_text("utf-8")
    write_atomically(root / "holdsup.yaml", starter.replace("$title", quoted_title).encode())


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
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise HoldsupError("this is not an empty folder", "Give the demo a new one: holdsup demo DIR.", root)
    root.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_name(root.resolve())
    shutil.copytree(
        TEMPLATES / "example", temporary, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
    )
    (temporary / EXAMPLE_MARKER).write_text("Made by `holdsup demo`, which may be run here again.\n")
    if root.exists():  # it may be the working folder, which must not be replaced
        for child in temporary.iterdir():
            child.rename(root / child.name)
        temporary.rmdir()
    else:
        temporary.rename(root)
    return True
