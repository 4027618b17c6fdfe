"""The site's search data, as scripts, because a page opened from disk may load nothing else.

It is cut two ways: by group of items, so that one edit rewrites little, and by a word's first letter, so that a
query loads little. site.js reads it.
"""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

BUCKETS = 12
SUMMARY_LENGTH = 220
_WORD = re.compile(r"[^\W_]+")
_ASCII_WORDS = bytes(c if chr(c).isalnum() or c > 127 else 32 for c in range(256))
_ALONE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")  # written without spaces, so each character is a word
_ACCENTS = re.compile(r"[\u0300-\u036f]")


def script(name: str, data: object) -> bytes:
    return f"holdsup.loaded({json.dumps(name)},{json.dumps(data, separators=(',', ':'))})\n".encode()


def words(text: str) -> Counter[str]:
    """In lower case and without accents. Splitting bytes is quick, and only what is not ASCII needs more."""
    counts = Counter(text.lower().encode().translate(_ASCII_WORDS).decode().split())
    for run in [run for run in counts if not run.isascii()]:
        times = counts.pop(run)
        for word in _WORD.findall(_ALONE.sub(r" \g<0> ", _ACCENTS.sub("", unicodedata.normalize("NFKD", run)).lower())):
            counts[word] += times
    return counts


def group_files(group: str, items: Sequence[tuple[str, str, str, str, str, str]]) -> dict[str, bytes]:
    """From each item's code, title, status, summary, further short text, and body."""
    postings: defaultdict[str, list[int]] = defaultdict(list)  # number * 16 + weight
    cards = []
    for number, (code, title, status, summary, more, body) in enumerate(items):
        counts = words(body)
        length = counts.total()
        for text, weight in ((more, 4), (f"{code} {code.rpartition('-')[2].lstrip('0')} {title}", 64)):
            for word in words(text):
                counts[word] += weight
        for word, count in counts.items():
            postings[word].append(number * 16 + min(count.bit_length(), 15))
        about = summary or " ".join(body.partition("\n")[2][: 2 * SUMMARY_LENGTH].split())
        about = about[:SUMMARY_LENGTH] + "…" if len(about) > SUMMARY_LENGTH else about
        cards.append([code, title, status, about, length])
    buckets: list[dict[str, list[int]]] = [{} for _ in range(BUCKETS)]
    for word in sorted(postings):
        buckets[ord(word[0]) % BUCKETS][word[:60]] = postings[word]
    parts = {group: cards} | {f"{group}.{n}": bucket for n, bucket in enumerate(buckets)}
    return {f"search/{name}.js": script(name, data) for name, data in parts.items()}
