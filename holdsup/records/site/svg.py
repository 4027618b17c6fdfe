"""Publishing an SVG without what it could run, what it would load, and what its editor noted about the author."""

import base64
import re
from html import escape
from xml.parsers import expat

from holdsup.credentials.figures import change_outlined_texts
from holdsup.credentials.masking import mask_text
from holdsup.records.site.private_paths import published_cells

_SVG = "http://www.w3.org/2000/svg"
_XHTML = "http://www.w3.org/1999/xhtml"
_XLINK = "http://www.w3.org/1999/xlink"
_ATTRIBUTE_PREFIXES = {"": "", _XLINK: "xlink:", "http://www.w3.org/XML/1998/namespace": "xml:"}

_DROPPED_SVG_ELEMENTS = {"script", "metadata", "handler", "listener"}
_KEPT_XHTML_ELEMENTS = set("b br code div em font i li ol p span strong sub sup table tbody td th tr u ul".split())
_NAMING_ATTRIBUTES = {"alt", "content", "name", "title"}  # a user's words can be in these
_HARMLESS_URL = re.compile(r"#|data:image/(?:png|jpeg|gif|webp)[;,]")
_LOADS_IN_STYLE = re.compile(r"""@import[^;]*;?|url\(\s*+['"]?+(?!#|data:)[^)]*\)""", re.IGNORECASE)


def clean_svg(data: bytes) -> bytes:
    """Return an SVG with only what draws it. One that is not well-formed draws nothing, and so comes back empty."""
    cleaner = _Cleaner()
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.StartElementHandler = cleaner.start
    parser.EndElementHandler = cleaner.end
    parser.CharacterDataHandler = cleaner.text
    try:
        parser.Parse(change_outlined_texts(data, _published_text), True)
    except (expat.ExpatError, ValueError, LookupError):  # the last two are for encodings that it lacks
        return f'<svg xmlns="{_SVG}"/>'.encode()
    return "".join(cleaner.pieces).encode()


def svg_uri(data: bytes) -> str:
    """Return an SVG as a data URI."""
    return "data:image/svg+xml;base64," + base64.b64encode(data).decode()


class _Cleaner:
    """Writes out the elements that may stay, as the parser meets them."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._open_namespaces: list[str] = []
        self._dropped_depth = 0  # how many elements are open within a dropped one, itself included

    def start(self, full_name: str, attributes: dict[str, str]) -> None:
        namespace, _, name = full_name.rpartition(" ")
        namespace = namespace or _SVG
        if self._dropped_depth or not _may_stay(namespace, name, attributes):
            self._dropped_depth += 1
            return
        declarations = ""
        if not self._open_namespaces or self._open_namespaces[-1] != namespace:
            declarations = f' xmlns="{namespace}" xmlns:xlink="{_XLINK}"'
        self._open_namespaces.append(namespace)
        kept = "".join(_attribute(attribute, value) for attribute, value in attributes.items())
        self.pieces.append(f"<{name}{declarations}{kept}>")

    def end(self, full_name: str) -> None:
        if self._dropped_depth:
            self._dropped_depth -= 1
            return
        self._open_namespaces.pop()
        _, _, name = full_name.rpartition(" ")
        self.pieces.append(f"</{name}>")

    def text(self, text: str) -> None:
        if self._dropped_depth:
            return
        if self.pieces[-1].startswith("<style"):
            text = _LOADS_IN_STYLE.sub("", text)
        elif not text.isspace():
            text = _published_text(text)
        self.pieces.append(escape(text, quote=False))


def _published_text(text: str) -> str:
    """Return a text without its credentials, e-mail addresses and users' folders."""
    masked = mask_text(text)
    return published_cells([masked]).get(masked, masked)


def _may_stay(namespace: str, name: str, attributes: dict[str, str]) -> bool:
    if namespace == _XHTML:
        return name in _KEPT_XHTML_ELEMENTS
    _, _, animated = attributes.get("attributeName", "").strip().lower().rpartition(":")
    return namespace == _SVG and name not in _DROPPED_SVG_ELEMENTS and not _is_active(animated)


def _is_active(attribute: str) -> bool:
    """Say whether an attribute holds a script or a URL."""
    return attribute.startswith("on") or attribute in ("href", "src", "base", "background", "ping")


def _attribute(full_name: str, value: str) -> str:
    """Return an attribute with a space before it, or an empty string if it may not stay."""
    namespace, _, name = full_name.rpartition(" ")
    is_harmless_link = name == "href" and _HARMLESS_URL.match(value)
    if namespace not in _ATTRIBUTE_PREFIXES or (_is_active(name.lower()) and not is_harmless_link):
        return ""
    if "(" in value:
        value = _LOADS_IN_STYLE.sub("", value)
    if name in _NAMING_ATTRIBUTES or name.startswith(("data-", "aria-")):
        value = _published_text(value)
    return f' {_ATTRIBUTE_PREFIXES[namespace]}{name}="{escape(value)}"'
