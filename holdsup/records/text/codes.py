"""Reading codes such as THEORY-025, however they are typed."""

import functools
import re

# What follows a code's prefix: a number, or the temporary name that an item has until its branch is merged.
NUMBER_PATTERN = r"(?:[0-9]{1,9}|tmp[a-z0-9]{5})"
_PREFIX_PATTERN = r"[a-z][a-z0-9_]*(?:-[a-z][a-z0-9_]*)*"
_CODE = re.compile(rf"({_PREFIX_PATTERN})-({NUMBER_PATTERN})", re.IGNORECASE | re.ASCII)
_CLAIM_ID = re.compile(r"C0*([0-9]{1,6}[a-z]?)", re.IGNORECASE)
_CACHED_CODES = 2**16


@functools.lru_cache(_CACHED_CODES)
def normalise(code: str) -> str:
    """Return the one spelling of a code: `theory-025` becomes `THEORY-25`. Other text is only stripped."""
    code = code.strip()
    match = _CODE.fullmatch(code)
    if not match:
        return code
    prefix, number = match.groups()
    if number.isdigit():
        return f"{prefix.upper()}-{int(number)}"
    return f"{prefix.upper()}-{number.lower()}"


def is_code(text: str) -> bool:
    """Say whether a text is one code and no more."""
    return bool(_CODE.fullmatch(text))


def claim_id(text: str) -> str | None:
    """Return the one spelling of a claim's id, such as `C2` for `c02`, or None if the text is no such id."""
    match = _CLAIM_ID.fullmatch(text.strip())
    return f"C{match[1].lower()}" if match else None


def split_target(target: str) -> tuple[str, str | None]:
    """Split `NOTE-001#c2` into the code and the claim's id. Any other anchor is kept as it is written."""
    code, hash_sign, anchor = target.partition("#")
    if not hash_sign:
        return code.strip(), None
    return code.strip(), claim_id(anchor) or anchor


def file_code(name: str, prefix: str) -> str | None:
    """Return the code in a file name such as `LIT-012-a-slug.md`, with the padding that it has there, or None."""
    match = re.fullmatch(rf"{re.escape(prefix)}-({NUMBER_PATTERN})(?:[-_ .].*)?\.md", name, re.IGNORECASE)
    return f"{prefix}-{match[1].lower()}" if match else None


def padded(code: str) -> str:
    """Return a code as new files are named: `theory-25` becomes `THEORY-025`."""
    prefix, _, number = normalise(code).rpartition("-")
    return f"{prefix}-{number.zfill(3)}"
