"""Chinese and Japanese, which are written without spaces between their words."""

import re
import unicodedata

# For use within the brackets of a regular expression. words.js has the same ranges.
UNSPACED_LETTERS = (
    "\u3005-\u3007"  # the repeat mark, and two ideographs that lie apart
    "\u3041-\u3096\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\uff66-\uff9f"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # ideographs
)
_HANGUL = "\uac00-\ud7a3"  # Korean has spaces, but its particles are joined to the word before them
# A letter, a digit or an underscore that would make one word with a code beside it.
JOINING_CHARACTER = f"[^\\W{UNSPACED_LETTERS}{_HANGUL}]"
WIDE_PUNCTUATION = "、。「」『』【】《》（），：；！？"
SEPARATOR = "\u200b"  # a space of no width

# A class of these ranges takes some milliseconds to compile, so `re` does that only when one is first used.
_LETTER = f"[{UNSPACED_LETTERS}]"
_LETTERS = f"{_LETTER}+"
_ASCII = bytes(range(128))
_VARIANT_FORMS = "[\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\uff66-\uff9f]+|.[\u3099\u309a]"


def has_unspaced(text: str) -> bool:
    """Say whether a text holds any Chinese or Japanese."""
    if text.isascii():
        return False
    beyond_ascii = text.encode(errors="replace").translate(None, _ASCII).decode()  # far quicker than searching it all
    return bool(re.search(_LETTER, beyond_ascii))


def separate_letters(text: str) -> str:
    """Set each Chinese or Japanese letter apart with `SEPARATOR`, so that an index takes it for a word.

    Wide Latin letters, narrow kana and kana with a loose voicing mark become the usual ones.
    """
    text = re.sub(_VARIANT_FORMS, lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return re.sub(_LETTERS, lambda match: SEPARATOR + SEPARATOR.join(match[0]) + SEPARATOR, text)


def separated_lines(*texts: str) -> str:
    """Return those lines of some texts that hold Chinese or Japanese, with their letters set apart."""
    lines = [line for text in texts if has_unspaced(text) for line in text.split("\n") if has_unspaced(line)]
    return "\n".join(map(separate_letters, lines))
