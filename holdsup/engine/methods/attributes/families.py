"""Word families: pairs that differ in one attribute, such as king and queen."""

import re
from pathlib import Path
from typing import Any

from holdsup.engine.relations import clean_term
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths
from holdsup.sheets import read_sheet

COLUMNS = ("family", "first", "second")
WORD = re.compile(r"\w+")
MAX_PAIRS = 500
Families = dict[str, list[tuple[str, str]]]


def family_inputs(config: Any) -> list[Path]:
    return expand_paths([config.families], (".csv", ".tsv"))


def read_families(config: Any) -> Families:
    families: Families = {}
    for path in family_inputs(config):
        sheet = read_sheet(path, set(COLUMNS).issubset, "the columns " + ", ".join(COLUMNS))
        if len(sheet.lines) > MAX_PAIRS:
            raise HoldsupError(f"there are over {MAX_PAIRS} pairs", "Split the file.", path)
        for name, rows in sheet.grouped("family").items():
            pairs = families.setdefault(name, [])
            for line, row in rows:
                pair = clean_term(row["first"]).lower(), clean_term(row["second"]).lower()
                if not all(map(WORD.fullmatch, pair)) or pair[0] == pair[1]:
                    raise HoldsupError("these are not two different single words", "Mend the row.", path, line)
                if pair in pairs:
                    continue
                # Two pairs with a word in common share its noise, and would seem to explain each other.
                if shared := {*pair} & {word for other in pairs for word in other}:
                    raise HoldsupError(
                        f"'{min(shared)}' is already in this family", "Keep one of its pairs.", path, line
                    )
                pairs.append(pair)
    return families
