"""Reading word families: pairs of words that differ in one attribute, such as king and queen."""

from pathlib import Path
from typing import Any, NamedTuple

from holdsup.engine.corpora.words import is_word
from holdsup.engine.relations import clean_term
from holdsup.errors import HoldsupError
from holdsup.files import expand_text_paths
from holdsup.sheets import read_sheet

COLUMNS = ("family", "first", "second")
MAX_PAIRS = 500  # in one file


class WordPair(NamedTuple):
    """Two words in lower case."""

    first: str
    second: str


Families = dict[str, list[WordPair]]  # by name


def words_in(pairs: list[WordPair]) -> list[str]:
    """Return the words of these pairs, with each pair's two side by side."""
    return [word for pair in pairs for word in pair]


def family_inputs(config: Any) -> list[Path]:
    """List the files that --families names."""
    return expand_text_paths([config.families], (".csv", ".tsv"))


def read_families(config: Any) -> Families:
    """Read the families of --families. A pair that is given twice is kept once."""
    families: Families = {}
    for path in family_inputs(config):
        sheet = read_sheet(path, set(COLUMNS).issubset, "the columns " + ", ".join(COLUMNS))
        if len(sheet.lines) > MAX_PAIRS:
            raise HoldsupError(f"there are over {MAX_PAIRS} pairs", "Split the file.", path)
        for name, rows in sheet.group_by("family").items():
            family = families.setdefault(name, [])
            for line, row in rows:
                pair = WordPair(clean_term(row["first"]).lower(), clean_term(row["second"]).lower())
                if pair not in family:
                    _check_new_pair(pair, family, path, line)
                    family.append(pair)
    return families


def _check_new_pair(pair: WordPair, family: list[WordPair], path: Path, line: int) -> None:
    are_single_words = all(map(is_word, pair))
    if not are_single_words or pair.first == pair.second:
        raise HoldsupError("these are not two different single words", "Mend the row.", path, line)
    # Two pairs with a word in common share its noise, and would seem to explain each other.
    shared_words = set(pair) & set(words_in(family))
    if shared_words:
        raise HoldsupError(f"'{min(shared_words)}' is already in this family", "Keep one of its pairs.", path, line)
