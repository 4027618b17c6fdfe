"""Numbers in prose: making the link that cites one, and bringing such links up to date."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.files import decode_text, read_bytes, write_atomically
from holdsup.metrics import PARTS, Metric, format_number
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import DOCUMENT, Entry
from holdsup.records.text import items
from holdsup.records.text.citing import linked_evidence
from holdsup.records.text.markdown import ParsedMarkdown
from holdsup.records.text.numbers import updated_text

_SUMMARY = re.compile(rb"^summary:.*(?:\n(?:[ \t].*|\r?$))*", re.MULTILINE)


class Citation(NamedTuple):
    """A link that cites a number."""

    id: str
    metric: str
    value: float
    link: str


def cite(state: RecordState, typed_id: str, anchor: str, digits: int | None = None) -> Citation:
    """Return the Markdown link for a metric, or for a part of one such as `auc.low`. It works from any item's file."""
    entry = state.entry(typed_id)
    status = state.staleness.shown_status(entry.id)
    if status != "current":
        raise HoldsupError(f"{entry.id} is {status}, so it cannot be cited", state.staleness.remedy(entry.id))
    name, _, part = anchor.partition(".")
    metric = entry.metric(name)
    if metric is None:
        remedy = suggest_choice(name, entry.metrics) if entry.metrics else "It has none."
        raise HoldsupError(f"{entry.id} has no metric '{name}'", remedy)
    if part and part not in PARTS:
        raise HoldsupError(f"a metric has no '{part}'", suggest_choice(part, PARTS))
    value = getattr(metric, part or "value")
    if value is None:
        raise HoldsupError(f"{anchor} of {entry.id} is undefined ({metric.reason or 'it has none'})", "Cite another.")
    text = format_number(value) if digits is None else f"{value:,.{digits}f}"
    scheme = state.config.schemes.get("THEORY") or next(iter(state.config.schemes.values()))
    target = Path(os.path.relpath(entry.folder / DOCUMENT, state.root / scheme.folder)).as_posix()
    return Citation(entry.id, anchor, value, f"[{text}]({target}#{anchor})")


class FixedLink(NamedTuple):
    """A link that was brought up to date."""

    path: str
    line: int
    before: str
    after: str
    id: str  # of the entry that it now cites


class _Link(NamedTuple):
    """A link to an entry, by its offsets in a file."""

    start: int
    text_end: int
    end: int
    id: str
    anchor: str | None


def fix_cited_numbers(state: RecordState) -> list[FixedLink]:
    """Point each cited number at the entry that now stands for it, and write its value. No other byte changes."""
    fixed: list[FixedLink] = []
    for path in state.graph.column(
        "SELECT DISTINCT path FROM cited_numbers JOIN items USING (path) WHERE readable ORDER BY path"
    ):
        file = (state.root / path).resolve()
        data = read_bytes(file, items.MAX_ITEM_BYTES)
        edited = bytearray(data)
        fixed_here = []
        new_ids = {}
        for link in sorted(_links(data, path), reverse=True):  # from the end, so that earlier offsets stay right
            before = data[link.start + 1 : link.text_end].decode()
            successor = _current_entry(state, link.id)
            after = _new_text(state, link, before, successor) if successor else None
            if successor is None or after is None or (after == before and successor.id == link.id):
                continue
            rest = data[link.text_end : link.end].replace(link.id.encode(), successor.id.encode())
            edited[link.start + 1 : link.end] = after.encode() + rest
            if successor.id.encode() not in rest:  # a link by reference has its address elsewhere
                new_ids[link.id, link.anchor] = successor.id
            fixed_here.append(FixedLink(path, data.count(b"\n", 0, link.start) + 1, before, after, successor.id))
        if fixed_here:
            write_atomically(file, _update_definitions(bytes(edited), new_ids))
            fixed += reversed(fixed_here)
    return fixed


def _current_entry(state: RecordState, id: str) -> Entry | None:
    """Return the one current entry that stands for an id. Between two successors, a person must choose."""
    ids = state.ledger.successors(id) or [id]
    return state.entries[ids[0]] if len(ids) == 1 and state.staleness.status(ids[0]) == "current" else None


def _new_text(state: RecordState, link: _Link, text: str, successor: Entry) -> str | None:
    """Return a link's text with the successor's numbers, or None where that takes a person."""
    if link.anchor is None:
        return text
    name, _, part = link.anchor.partition(".")
    part = part or "value"
    old_entry = state.readable_entry(link.id)
    old = (old_entry.metric(name) if old_entry else None) or Metric(None)
    new = successor.metric(name)
    return updated_text(text, old, new, part) if new is not None and part in PARTS else None


def _links(data: bytes, path: str) -> Iterator[_Link]:
    """Yield the links to entries in an item's body and summary. A condition and a history are never rewritten."""
    body_line = items.split(decode_text(data, path), path).body_line
    body_start = sum(map(len, data.splitlines(keepends=True)[: body_line - 1]))
    yield from _links_between(data, body_start, len(data))
    if summary := _SUMMARY.search(data, 0, body_start):
        yield from _links_between(data, summary.start(), summary.end())


def _links_between(data: bytes, start: int, end: int) -> Iterator[_Link]:
    text_end = 0
    url = ""
    for kind, detail, event_start, event_end in ParsedMarkdown(data[start:end].decode()).events:
        if kind == "+Link":
            url = detail["dest_url"]
            text_end = event_start + 1
        elif kind != "-Link":
            text_end = max(text_end, event_end)
        elif evidence := linked_evidence(url):
            yield _Link(start + event_start, start + text_end, start + event_end, *evidence)


def _update_definitions(data: bytes, new_ids: dict[tuple[str, str | None], str]) -> bytes:
    """Put new ids into lines such as `[auc]: ../evidence.d/ev-…#auc`."""

    def update(definition: re.Match[bytes]) -> bytes:
        cited = linked_evidence(definition["url"].decode())
        if cited is None or cited not in new_ids:
            return definition[0]
        old_id, _ = cited
        return definition[0].replace(old_id.encode(), new_ids[cited].encode())

    return re.sub(rb"(?m)^ {0,3}\[[^\]\n]+\]:\s*<?(?P<url>[^\s>]+)", update, data) if new_ids else data
