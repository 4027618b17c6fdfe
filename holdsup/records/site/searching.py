"""Making the site's search data, which site.js reads.

The data is written as scripts, because a page opened from disk may load nothing else. It is cut two ways: by group
of items, so that one edit rewrites little, and by a word's first letter, so that a query loads little.
"""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

SUMMARY_LENGTH = 220
TITLE_WEIGHT = 64  # a word of the title or the code counts as this many words of the body
SHORT_TEXT_WEIGHT = 4
MAX_WORD_LENGTH = 60

# site.js must agree on these two. A posting is one number, which says that an item holds a word and with what
# score: the item's index in its group * (MAX_SCORE + 1) + the score.
BUCKETS = 12
MAX_SCORE = 15

_WORD = re.compile(r"[^\W_]+")
_UNSPACED_CHARACTER = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")  # Japanese and Chinese: each one counts as a word
_ACCENT = re.compile(r"[\u0300-\u036f]")
_ASCII_SEPARATORS = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_SEPARATORS_TO_SPACES = bytes.maketrans(_ASCII_SEPARATORS, b" " * len(_ASCII_SEPARATORS))


class SearchedItem(NamedTuple):
    """The texts of an item that can be searched or shown in a result."""

    code: str
    title: str
    status: str
    summary: str
    short_text: str  # the summary and the condition, as plain text
    body: str
    fields: str  # the rest of the front matter


def data_script(name: str, data: object) -> bytes:
    """Return a script that hands `data` to site.js under this name."""
    return f"holdsup.loaded({json.dumps(name)},{json.dumps(data, separators=(',', ':'))})\n".encode()


def group_files(group: str, items: Sequence[SearchedItem]) -> dict[str, bytes]:
    """Return the search files of one group of items, by path: one of result cards, and one for each bucket of words."""
    postings: defaultdict[str, list[int]] = defaultdict(list)
    cards = []
    for index, item in enumerate(items):
        counts = _count_words(item.body)
        body_length = counts.total()
        cards.append([item.code, item.title, item.status, _card_summary(item.summary, item.body), body_length])

        counts.update(_count_words(item.fields))
        _, _, number = item.code.rpartition("-")
        for word in _count_words(item.short_text):
            counts[word] += SHORT_TEXT_WEIGHT
        for word in _count_words(f"{item.code} {number.lstrip('0')} {item.title}"):
            counts[word] += TITLE_WEIGHT

        posting_base = index * (MAX_SCORE + 1)
        for word, count in counts.items():
            score = count.bit_length()  # its logarithm, roughly
            postings[word].append(posting_base + (score if score < MAX_SCORE else MAX_SCORE))  # min() is slower

    files = {f"search/{group}.js": data_script(group, cards)}
    for bucket_number, bucket in enumerate(_split_by_first_letter(postings)):
        name = f"{group}.{bucket_number}"
        files[f"search/{name}.js"] = data_script(name, bucket)
    return files


def _count_words(text: str) -> Counter[str]:
    """Count the words of a text, in lower case and without accents."""
    # Splitting at ASCII separators is quick in bytes, and only the pieces that are not ASCII need more.
    spaced = text.lower().encode().translate(_SEPARATORS_TO_SPACES).decode()
    counts = Counter(spaced.split())
    non_ascii_pieces = [piece for piece in counts if not piece.isascii()]
    for piece in non_ascii_pieces:
        occurrences = counts.pop(piece)
        without_accents = _ACCENT.sub("", unicodedata.normalize("NFKD", piece)).lower()
        for word in _WORD.findall(_UNSPACED_CHARACTER.sub(r" \g<0> ", without_accents)):
            counts[word] += occurrences
    return counts


def _card_summary(summary: str, body: str) -> str:
    """Return what a search result shows under the title: the start of the summary, or else of the body."""
    if not summary:
        _, _, below_title = body.partition("\n")
        opening = below_title[: 2 * SUMMARY_LENGTH]  # with some to spare, since runs of spaces are about to shrink
        summary = " ".join(opening.split())
    if len(summary) > SUMMARY_LENGTH:
        return summary[:SUMMARY_LENGTH] + "…"
    return summary


def _split_by_first_letter(postings: dict[str, list[int]]) -> list[dict[str, list[int]]]:
    buckets: list[dict[str, list[int]]] = [{} for _ in range(BUCKETS)]
    for word in sorted(postings):
        bucket = buckets[ord(word[0]) % BUCKETS]
        # Long words can be cut to the same start. Of several postings for one item, site.js takes the best.
        bucket.setdefault(word[:MAX_WORD_LENGTH], []).extend(postings[word])
    return buckets
