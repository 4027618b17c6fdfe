"""Keeping users' folders and e-mail addresses out of the published names of metrics, facets, tables and columns.

A result's key `/home/alice/m.pt` becomes the name `home_alice_m_pt`, which no longer looks like a path. A name such
as `home_team_score` is data, so a part of a name is hidden only where something shows that it was private.
"""

import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from holdsup.records.evidence.entry import EXEC, IMPORT, Entry
from holdsup.records.site.private_paths import (
    HIDDEN_FOLDERS,
    Value,
    input_paths,
    map_texts,
    private_parts,
    without_paths,
)

_LETTERS = re.compile(r"[^\W_]+")
_HOME_IN_NAME = r"(?<![^\W_])(?:home\d*|homes|[Uu]sers|scratch\d*)_[^\W_]+"
_ANY_HOME = re.compile(_HOME_IN_NAME)
_HOME_OF_A_FILE = re.compile(
    rf"{_HOME_IN_NAME}(?=_\w*?(?<=_)(?:ckpt|csv|gguf|jsonl?|np[yz]|parquet|pkl|pth?|safetensors|txt|yaml)(?![^\W_]))"
)


def for_publishing(value: Value, *entries: Entry | None) -> Value:
    """Return a copy of a value that describes some entries, without what is private in its texts and its names."""
    return without_words(without_paths(value, input_paths(*entries)), private_words(*entries))


def private_words(*entries: Entry | None) -> list[str]:
    """List the parts of some entries' names that came of a user's folder or an address, such as `home_alice`."""
    words = set()
    for entry in filter(None, entries):
        if not entry.problem and entry.provenance["method"] in (IMPORT, EXEC):
            for part in _private_parts_of(entry):
                letters = _LETTERS.findall(part.lower())
                if len(letters) > 1:  # a word such as `tmp` tells nothing, and has other uses
                    words.add("_".join(letters))
    return sorted(words)


def _private_parts_of(entry: Entry) -> Iterator[str]:
    provenance = entry.provenance
    if "rows" in provenance or "run" in provenance:
        yield from private_parts(provenance.get("written_names", ()))
        return
    # An import that 0.2.0 stored does not say how its names were written, so look for other signs.
    names = " ".join([*entry.metric_fields, *entry.facets, *entry.tables])
    if _ANY_HOME.search(names):
        yield from _HOME_OF_A_FILE.findall(names)
        yield from private_parts([str(Path.home()), *entry.facets.values(), *_row_labels(entry)])


def _row_labels(entry: Entry) -> Iterator[str]:
    """Yield the texts of the tables that are short enough for their rows to have named metrics."""
    for name, stored in entry.tables.items():
        if stored.rows <= len(entry.metric_fields):
            yield from (cell for cell in entry.table(name).to_numpy().flat if isinstance(cell, str))


def without_words(value: Value, words: Iterable[str]) -> Value:
    """Return a copy of a value with `…` in place of some words. Several are numbered, so that names stay apart."""
    numbers = {word: str(number) for number, word in enumerate(words, start=1)}
    if not numbers:
        return value

    def replace(match: re.Match[str]) -> str:
        word = "_".join(_LETTERS.findall(match[0].lower()))
        return HIDDEN_FOLDERS + (numbers.get(word, "") if len(numbers) > 1 else "")

    return map_texts(value, functools.partial(_pattern_of(*numbers).sub, replace))


@functools.lru_cache(maxsize=64)
def _pattern_of(*words: str) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    either = "|".join(word.replace("_", r"[\W_]+") for word in longest_first)
    return re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.IGNORECASE)
