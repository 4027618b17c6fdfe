"""Mentions in context, so that a person can see that the data was read rightly."""

from collections.abc import Iterator
from itertools import islice

from holdsup.engine.methods.counts.spec import CountConfig

CONTEXT = 45  # characters on each side
MOST_BATCHES = 50


def preview(config: CountConfig) -> Iterator[str]:
    """Up to `config.show` lines, each the first mention of a different term."""
    if not config.show or not config.corpus:
        return
    from holdsup.engine.corpora.corpus import open_corpus
    from holdsup.engine.methods.counts.scanner import Scanner
    from holdsup.engine.methods.counts.terms import read_wanted

    corpus, shown = open_corpus(config), set[str]()
    scanner = Scanner(read_wanted(config).terms, [], corpus.vocabulary, config.ignore_case)
    for units in islice(corpus.batches(), MOST_BATCHES):
        for term, before, after in scanner.samples(units, config.show + len(shown)):
            if term not in shown:
                shown.add(term)
                text, n = readable(after), len(term)
                yield f"  …{readable(before)[-CONTEXT:]}[{text[:n]}]{text[n : n + CONTEXT]}…"
            if len(shown) == config.show:
                return
    yield f"  ({len(shown)} terms are mentioned near the start of the corpus)"


def readable(data: bytes) -> str:
    return "".join(c if c.isprintable() else "␤" if c == "\n" else " " for c in data.decode(errors="replace"))
