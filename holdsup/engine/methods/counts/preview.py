"""Showing mentions in context, so that a person can see that the data was read rightly."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from holdsup.engine.methods.counts.spec import CountConfig

if TYPE_CHECKING:
    from holdsup.engine.methods.counts.scanner import MentionSample

CONTEXT_CHARACTERS = 45  # on each side
MAX_BATCHES = 50


def preview_mentions(config: CountConfig) -> Iterator[str]:
    """Yield up to `config.show` lines, each the first mention of a different term."""
    if not config.show or not config.corpus:
        return
    # These load numba, which a stored result does not otherwise need.
    from holdsup.engine.corpora.corpus import open_corpus
    from holdsup.engine.methods.counts.scanner import Scanner
    from holdsup.engine.methods.counts.terms import read_targets

    corpus = open_corpus(config)
    scanner = Scanner(read_targets(config).terms, [], corpus.vocabulary, config.ignore_case)
    shown: set[str] = set()
    for units in islice(corpus.batches(), MAX_BATCHES):
        for sample in scanner.first_mentions(units, max_terms=config.show + len(shown)):
            if sample.term not in shown:
                shown.add(sample.term)
                yield _in_context(sample)
            if len(shown) == config.show:
                return
    yield f"  ({len(shown)} terms are mentioned near the start of the corpus)"


def _in_context(sample: "MentionSample") -> str:
    length = len(sample.term)
    before = printable_text(sample.text_before)[-CONTEXT_CHARACTERS:]
    from_mention = printable_text(sample.text_from_mention)
    mention = from_mention[:length]
    after = from_mention[length : length + CONTEXT_CHARACTERS]
    return f"  …{before}[{mention}]{after}…"


def printable_text(data: bytes) -> str:
    """Decode bytes for one line of a terminal. A newline becomes ␤, and any other unprintable character a space."""
    text = data.decode(errors="replace").replace("\n", "␤")
    return "".join(character if character.isprintable() else " " for character in text)
