"""New records and new items."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from holdsup.errors import HoldsupError
from holdsup.files import folder_within, temporary_name, write_atomically
from holdsup.records.graph import queries
from holdsup.records.state import State
from holdsup.records.text.config import CONFIG_FILES, DEFAULTS
from holdsup.templates import TEMPLATES

FIRST_STATUS = {"THEORY": "Proposed", "NOTE": "Unread"}


def init(root: Path) -> None:
    """Leaves alone whatever is there."""
    if any((root / name).exists() for name in CONFIG_FILES):
        return
    for scheme in DEFAULTS.values():
        (root / scheme.folder).mkdir(parents=True, exist_ok=True)
    if not (root / ".gitignore").exists():
        write_atomically(root / ".gitignore", b"/site/\n/site-markdown/\n")
    title = json.dumps(root.resolve().name, ensure_ascii=False)
    write_atomically(
        root / "holdsup.yaml",
        (TEMPLATES / "starters/holdsup.yaml").read_text("utf-8").replace("$title", title).encode(),
    )


def copy_example(root: Path) -> None:
    """Into a new or empty folder. One that holds the example already is kept as it is, edits and all."""
    import shutil

    if (root / "study.yaml").is_file() and (root / ".holdsup-example").is_file():
        return
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise HoldsupError("this is not an empty folder", "Give the demo a new one: holdsup demo DIR.", root)
    root.parent.mkdir(parents=True, exist_ok=True)
    shutil.copytree(TEMPLATES / "example", scratch := temporary_name(root.resolve()), copy_function=shutil.copyfile)
    (scratch / ".holdsup-example").write_text("Made by `holdsup demo`, which may be run here again.\n")
    if root.exists():  # it may be the working folder, which must not be replaced
        for child in scratch.iterdir():
            child.rename(root / child.name)
        scratch.rmdir()
    else:
        scratch.rename(root)


def new_item(state: State, scheme_name: str, title: str, references: Mapping[str, Sequence[str]]) -> tuple[str, Path]:
    from string import Template

    scheme, title = state.config.scheme(scheme_name), " ".join(title.split())
    if not title.isprintable() or not title:
        raise HoldsupError("the title is empty or holds a control character", "Give one as plain text.")
    lines = ""
    for field, given in references.items():
        if given and field not in scheme.references:
            raise HoldsupError(f"a {scheme.prefix} has no field '{field}'", "Leave that option out.")
        found = [queries.item(state.graph, code).code for code in given]
        lines += f"{field}: {found[0] if field == 'paper' else '[' + ', '.join(found) + ']'}\n" if found else ""
    # A number is never used again while the log still speaks of it, or its evidence would pass to the new item.
    logged = [
        state.resolve(target.partition("#")[0])
        for (target,) in state.graph.rows("SELECT target FROM acts WHERE target NOT NULL")
    ]
    used = [*logged, *(key for (key,) in state.graph.rows("SELECT key FROM aliases"))]
    tails = [tail for prefix, _, tail in (code.rpartition("-") for code in used) if prefix == scheme.prefix]
    number = max((int(tail) for tail in tails if tail.isdigit()), default=0)
    starter = TEMPLATES / f"starters/{scheme.prefix.lower()}.md"
    template = Template((starter if starter.exists() else TEMPLATES / "starters/item.md").read_text("utf-8"))
    status = FIRST_STATUS.get(scheme.prefix, "")
    folder = folder_within(state.root, scheme.folder)
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        number += 1
        code = f"{scheme.prefix}-{number:03d}"
        header = f"number: {number}\nstatus: {status if status in scheme.statuses else scheme.active}\n"
        header += f"title: {json.dumps(title, ensure_ascii=False)}\nversion: 1\ndate: '{date.today()}'\n{lines}"
        try:
            with open(path := folder / f"{code}.md", "xb") as file:
                file.write(template.substitute(header=header.rstrip(), code=code, title=title).encode())
        except FileExistsError:  # another process took this number
            continue
        except OSError:
            path.unlink(missing_ok=True)
            raise
        return code, path
