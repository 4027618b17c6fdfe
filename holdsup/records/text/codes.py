"""Codes such as THEORY-025, however they are typed."""

import functools
import re

TAIL = r"(?:[0-9]{1,9}|tmp[a-z0-9]{5})"
_CODE = re.compile(rf"([a-z][a-z0-9_]*(?:-[a-z][a-z0-9_]*)*)-({TAIL})", re.IGNORECASE | re.ASCII)
_CLAIM = re.compile(r"C0*([0-9]{1,6}[a-z]?)", re.IGNORECASE)


@functools.lru_cache(2**16)
def normalise(code: str) -> str:
    """One spelling for all the ways to write a code: `theory-025` is `THEORY-25`. Other text stays as it is."""
    match = _CODE.fullmatch(code := code.strip())
    if not match:
        return code
    return f"{match[1].upper()}-{int(match[2]) if match[2].isdigit() else match[2].lower()}"


def claim_id(text: str) -> str | None:
    match = _CLAIM.fullmatch(text.strip())
    return f"C{match[1].lower()}" if match else None


def split_target(target: str) -> tuple[str, str | None]:
    """`NOTE-001#c2` as the code and the claim's id."""
    code, mark, anchor = target.partition("#")
    return code.strip(), (claim_id(anchor) or anchor) if mark else None


def file_code(name: str, prefix: str) -> str | None:
    """The code in a file name such as `LIT-012-a-slug.md`, with the padding that it has there."""
    match = re.fullmatch(rf"{re.escape(prefix)}-({TAIL})(?:[-_ .].*)?\.md", name, re.IGNORECASE)
    return f"{prefix}-{match[1].lower()}" if match else None
