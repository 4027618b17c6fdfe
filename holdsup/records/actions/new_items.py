"""Writing a starter item with the next number."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from string import Template
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import folder_within
from holdsup.records.checks.state import RecordState
from holdsup.records.graph.items import get_item
from holdsup.records.text.codes import split_target
from holdsup.records.text.config import Scheme
from holdsup.templates import TEMPLATES

FIRST_STATUS = {"THEORY": "Proposed", "NOTE": "Unread"}  # other items start in force


class NewItem(NamedTuple):
    """An item that was just written."""

    code: str
    path: Path


def new_item(state: RecordState, scheme_name: str, title: str, references: Mapping[str, Sequence[str]]) -> NewItem:
    """Write a starter item. `references` gives the codes for some of its fields."""
    scheme = state.config.scheme(scheme_name)
    title = " ".join(title.split())
    if not title or not title.isprintable():
        raise HoldsupError("the title is empty or holds a control character", "Give one as plain text.")
    fields = [
        f"status: {_first_status(scheme)}",
        f"title: {json.dumps(title, ensure_ascii=False)}",
        "version: 1",
        f"date: '{date.today()}'",
        *(_reference_line(state, scheme, field, codes) for field, codes in references.items() if codes),
    ]
    template = _starter(scheme)
    folder = folder_within(state.root, scheme.folder)
    folder.mkdir(parents=True, exist_ok=True)
    number = _highest_number(state, scheme)
    while True:
        number += 1
        code = f"{scheme.prefix}-{number:03d}"
        path = folder / f"{code}.md"
        header = "\n".join([f"number: {number}", *fields])
        if _create(path, template.substitute(header=header, code=code, title=title)):
            return NewItem(code, path)


def _first_status(scheme: Scheme) -> str:
    status = FIRST_STATUS.get(scheme.prefix, "")
    return status if status in scheme.statuses else scheme.active


def _reference_line(state: RecordState, scheme: Scheme, field: str, typed_codes: Sequence[str]) -> str:
    if field not in scheme.references:
        raise HoldsupError(f"a {scheme.prefix} has no field '{field}'", "Leave that option out.")
    codes = [get_item(state.graph, code).code for code in typed_codes]
    return f"paper: {codes[0]}" if field == "paper" else f"{field}: [{', '.join(codes)}]"


def _starter(scheme: Scheme) -> Template:
    path = TEMPLATES / f"starters/{scheme.prefix.lower()}.md"
    if not path.exists():
        path = TEMPLATES / "starters/item.md"
    return Template(path.read_text("utf-8"))


def _highest_number(state: RecordState, scheme: Scheme) -> int:
    """Return the highest number in use. One that the log speaks of is in use, or its evidence would pass on."""
    used = state.graph.column("SELECT key FROM aliases")
    for target in state.graph.column("SELECT target FROM acts WHERE target NOT NULL"):
        code, _ = split_target(target)
        used.append(state.current_code(code))
    highest = 0
    for code in used:
        prefix, _, number = code.rpartition("-")
        if prefix == scheme.prefix and number.isdigit():
            highest = max(highest, int(number))
    return highest


def _create(path: Path, text: str) -> bool:
    """Write a new file. Return False if another process has taken its name."""
    try:
        with open(path, "xb") as file:
            file.write(text.encode())
    except FileExistsError:
        return False
    except OSError:
        path.unlink(missing_ok=True)
        raise
    return True
