"""The kinds of character, which decide where a mention may start and end.

A mention has no word character beside it. That is waived at an edge where the term's character or its neighbour
belongs to a script that is written without spaces. A combining mark changes the character before it, so in any
script a mention is never followed by one.
"""

import functools

import numpy as np

from holdsup.engine.corpora.words import combining_marks, word_characters

# A character's kind is a set of these bits. One that lies between words has none.
WORD = 1  # Python's \w, or a combining mark
MARK = 2
UNSPACED = 4  # a word character of a script that is written without spaces

# The first and last code point of each run of Unicode blocks. Korean has spaces, but joins particles to its nouns.
UNSPACED_BLOCKS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x11FF),  # Hangul Jamo
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x1AAF),  # Tai Le, New Tai Lue, Buginese, Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x2E80, 0xA4CF),  # Han, kana, Bopomofo, Hangul letters, Yi
    (0xA960, 0xA9FF),  # Hangul Jamo, Javanese, Myanmar
    (0xAA60, 0xAADF),  # Myanmar, Tai Viet
    (0xAC00, 0xD7FF),  # Hangul
    (0xF900, 0xFAFF),  # Han
    (0xFF66, 0xFFDC),  # half-width katakana and Hangul
    (0x11700, 0x1174F),  # Ahom
    (0x16FE0, 0x1B2FF),  # Tangut, Khitan, old kana, Nushu
    (0x20000, 0x3FFFF),  # Han
)


@functools.cache
def character_kinds() -> np.ndarray:
    """Return the kind of each code point."""
    kinds = np.where(word_characters(), WORD, 0).astype(np.uint8)
    kinds[combining_marks()] = WORD | MARK
    for first, last in UNSPACED_BLOCKS:
        block = kinds[first : last + 1]
        block[block != 0] |= UNSPACED
    return kinds
