"""Making the files that the site's search, previews and graph take from the texts of one group of items.

Groups are small, so that an edit costs little. Their words are cut again by first letter, so that a query loads little.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from holdsup.records.site.data_scripts import data_script
from holdsup.records.text.unspaced import UNSPACED_LETTERS, has_unspaced

SUMMARY_LENGTH = 220
TITLE_WEIGHT = 64  # a word of the title or the code counts as this many words of the body
SHORT_TEXT_WEIGHT = 4

# ranking.js and words.js must agree on these. A posting says that an item holds a word. It is two characters: the
# item's index in its group and its score, each counted from FIRST_CHARACTER.
FIRST_CHARACTER = ord("0")
BUCKETS = 4
MAX_WORD_LENGTH = 60
TEXTS_PER_FILE = 10
NAME_MARK = "="  # goes before a code or a paper's id, which is looked up whole

_WORD = re.compile(r"[^\W_]+")
_UNSPACED_RUN = f"([{UNSPACED_LETTERS}]+)"
_ACCENT = re.compile(r"[\u0300-\u036f]")
_ASCII_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_SEPARATORS_TO_SPACES = bytes.maketrans(_ASCII_SEPARATORS, b" " * len(_ASCII_SEPARATORS))
_SCORES = [chr(FIRST_CHARACTER + score) for score in range(64)]


class SearchedItem(NamedTuple):
    """What can be searched, shown in a result, or drawn in the graph, of an item or an entry."""

    code: str
    title: str
    summary: str
    short_text: str  # the summary and the condition, as plain text
    body: str  # one paragraph or row of a table to a line
    fields: str  # the rest of the front matter
    keys: list[str]  # the normalised codes that it answers to, with its own first
    identifiers: list[str]  # of a paper
    claims: list[str]  # their ids
    cites: list[str]  # normalised codes
    relations: list[tuple[str, str, str]]  # each from a normalised code, by a named relation, to another


def group_files(group: str, items: Sequence[SearchedItem]) -> dict[str, bytes]:
    """Return the files of one group, by path."""
    name = f"search/{group}"
    files = data_script(f"{name}.summaries", {item.code: _summary(item) for item in items})
    files |= data_script(f"{name}.links", [[item.code, item.keys, item.cites, item.relations] for item in items])
    for number, words in enumerate(_index_words(items)):
        files |= data_script(f"{name}.words{number}", words)
    for number, start in enumerate(range(0, len(items), TEXTS_PER_FILE)):
        texts = [_texts(item) for item in items[start : start + TEXTS_PER_FILE]]
        files |= data_script(f"{name}.texts{number}", texts)
    return files


def _texts(item: SearchedItem) -> dict[str, object]:
    """Return the texts from which the browser cuts the excerpt of a hit."""
    return {"summary": item.short_text, "body": item.body, "fields": item.fields, "claims": item.claims}


def _index_words(items: Sequence[SearchedItem]) -> Iterator[dict[str, object]]:
    """Yield the data of each bucket. Its `words` has a line for each word: the word, a space, and its postings."""
    postings: defaultdict[str, str] = defaultdict(str)
    lengths = []
    for index, item in enumerate(items):
        counts = count_words(f"{item.body} {item.fields}")
        lengths.append(counts.total())
        _, _, number = item.code.rpartition("-")
        for word in count_words(item.short_text):
            counts[word] += SHORT_TEXT_WEIGHT
        for word in count_words(f"{item.code} {number.lstrip('0')} {item.title}"):
            counts[word] += TITLE_WEIGHT
        for name in [*item.keys, *item.identifiers]:
            counts[NAME_MARK + "".join(name.lower().split())] = 1
        counts[NAME_MARK + item.keys[0].lower()] = TITLE_WEIGHT  # its own code beats another's former one
        item_character = chr(FIRST_CHARACTER + index)
        for word, count in counts.items():
            postings[word] += item_character + _SCORES[count.bit_length()]  # its logarithm, roughly

    buckets: list[list[str]] = [[] for _ in range(BUCKETS)]
    for word, word_postings in postings.items():
        buckets[ord(word[0]) % BUCKETS].append(f"\n{word[:MAX_WORD_LENGTH]} {word_postings}")
    codes = [item.code for item in items]
    for lines in buckets:
        yield {"codes": codes, "lengths": lengths, "words": "".join(lines) + "\n"}


def count_words(text: str) -> Counter[str]:
    """Count the words of a text, in lower case and without accents."""
    # Splitting at ASCII separators is quick in bytes, and only the pieces that are not ASCII need more.
    spaced = text.encode(errors="replace").lower().translate(_SEPARATORS_TO_SPACES).decode()
    counts = Counter(spaced.split())
    if spaced.isascii():
        return counts
    non_ascii_pieces = {piece: counts.pop(piece) for piece in list(counts) if not piece.isascii()}
    for piece, occurrences in non_ascii_pieces.items():
        for word in _words_beyond_ascii(piece):
            counts[word] += occurrences
    return counts


def _words_beyond_ascii(piece: str) -> list[str]:
    """List a piece's words. In Chinese and Japanese, each letter makes a word together with the next."""
    without_accents = _ACCENT.sub("", unicodedata.normalize("NFKD", piece))
    folded = unicodedata.normalize("NFC", without_accents).lower().replace("ς", "σ")
    if not has_unspaced(folded):
        return _WORD.findall(folded)
    pieces = re.split(_UNSPACED_RUN, folded)
    words = _WORD.findall(" ".join(pieces[::2]))
    for run in pieces[1::2]:
        words += [run[start : start + 2] for start in range(len(run))]
    return words


def _summary(item: SearchedItem) -> str:
    """Return what a preview shows under the title, as HTML: the start of the summary, or else of the body."""
    from holdsup.records.site.short_texts import html_with_math  # it loads the Markdown parser

    opening = item.body[: 2 * SUMMARY_LENGTH]  # with some to spare, since runs of spaces are about to shrink
    summary = item.summary or " ".join(opening.split())
    return html_with_math(summary, SUMMARY_LENGTH)
