"""Finding what `![[NOTE-001#Part]]` shows of another note. Both output formats go by this."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from holdsup.records.site.bodies import heading_beside_title, read_published_body
from holdsup.records.site.links import LinkResolver
from holdsup.records.text.anchors import slug
from holdsup.records.text.citing import CitedItem
from holdsup.records.text.codes import claim_id
from holdsup.records.text.events import Event, heading_level, plain_text, take_content
from holdsup.records.text.notes import ParsedNote, parse_note

MAX_EMBEDS = 100  # on one page; any more are links


class Embed(NamedTuple):
    """The detail of an "Embed" event."""

    cited: CitedItem
    title: str
    note: ParsedNote  # the part that is shown
    links: LinkResolver  # of the note that it comes from


def with_embeds(events: list[Event], links: LinkResolver) -> list[Event]:
    """Put an "Embed" event in the place of each embedded note that can be shown. The others stay links."""
    if not links.embedded:
        return events
    result: list[Event] = []
    open_elements: list[str] = []
    embed_count = 0
    remaining = iter(events)
    for event in remaining:
        kind, detail, start, end = event
        parent = open_elements[-1] if open_elements else ""
        may_be_shown = kind == "+WikiLink" and parent in ("Paragraph", "Item") and embed_count < MAX_EMBEDS
        if may_be_shown and detail.is_embed and detail.cited and (embed := _read_embed(detail.cited, links)):
            take_content(remaining, "WikiLink")
            embed_count += 1
            shown: Event = ("Embed", embed, start, end)
            is_in_paragraph = parent == "Paragraph"
            result += (
                [("-Paragraph", None, start, start), shown, ("+Paragraph", None, end, end)]
                if is_in_paragraph
                else [shown]
            )
            continue
        if kind.startswith("+"):
            open_elements.append(kind[1:])
        elif kind.startswith("-"):
            open_elements.pop()
        result.append(event)
    return result


def _read_embed(cited: CitedItem, links: LinkResolver) -> Embed | None:
    item = links.find_item(cited.code)
    source = links.embedded.get(item.code) if item else None
    if source is None:
        return None
    note = parse_note(read_published_body(links.root, source.path), links.matcher)
    own_links = links.for_embedded(source)
    part = _part_at(note, cited.anchor) if cited.anchor else _below_title(note, own_links)
    if not part:
        return None
    if cited.anchor:
        part = "\n\n".join([part, *_definitions(note, part)])
    return Embed(cited, source.title, parse_note(part, links.matcher), own_links)


def _top_blocks(events: list[Event]) -> Iterator[tuple[Event, list[Event]]]:
    """Yield the opening event and the content of each block that lies in no other."""
    remaining = iter(events)
    for event in remaining:
        if event[0].startswith("+"):
            yield event, take_content(remaining, event[0][1:])


def _below_title(note: ParsedNote, links: LinkResolver) -> str:
    for (kind, detail, start, end), content in _top_blocks(note.events):
        if kind == "+Heading":
            if detail["level"] == "H1" and heading_beside_title(content, links) is None:
                return (note.source[:start] + note.source[end:]).decode()
            break
    return note.source.decode()


def _part_at(note: ParsedNote, anchor: str) -> str | None:
    """Return the Markdown of the block, the claim or the section that an anchor names."""
    if anchor.startswith("^"):
        return _block(note, anchor)
    return (_claim(note, claim) if (claim := claim_id(anchor)) else None) or _section(note, anchor)


def _section(note: ParsedNote, heading: str) -> str | None:
    section_start = None
    section_level = 0
    for (kind, detail, start, _), content in _top_blocks(note.events):
        if kind != "+Heading":
            continue
        level = heading_level(detail["level"])
        if section_start is not None and level <= section_level:
            return note.source[section_start:start].decode()
        if section_start is None and slug(plain_text(content)) == slug(heading):
            section_start = start
            section_level = level
    return None if section_start is None else note.source[section_start:].decode()


def _block(note: ParsedNote, block_id: str) -> str | None:
    """Return the list item or the block that ends in an id. An id that stands alone names the block before it."""
    previous = ""
    for (kind, _, start, end), content in _top_blocks(note.events):
        block = note.source[start:end].decode()
        for inner_kind, detail, id_start, _ in content:
            if inner_kind == "BlockId" and detail == block_id:
                items = [event for event in content if event[0] == "+Item" and event[2] <= id_start < event[3]]
                if kind == "+List":
                    return _lines(note, *items[-1][2:])
                return previous if block.strip() == block_id else block
        previous = block
    return None


def _claim(note: ParsedNote, claim: str) -> str | None:
    """Return a table with one claim's row, below the header that it has."""
    header = ""
    remaining = iter(note.events)
    for kind, _, start, end in remaining:
        if kind == "+Table":
            header = "".join(_lines(note, start, end).splitlines(keepends=True)[:2])
        elif kind == "+TableRow":
            next(remaining)  # the start of its first cell
            if claim_id(plain_text(take_content(remaining, "TableCell"))) == claim:
                return header + _lines(note, start, end)
    return None


def _lines(note: ParsedNote, start: int, end: int) -> str:
    line_start = note.source.rfind(b"\n", 0, start) + 1
    return textwrap.dedent(note.source[line_start:end].decode())


def _definitions(note: ParsedNote, part: str) -> Iterator[str]:
    """Yield the definitions of the footnotes and the links that a part uses, if they stand outside it."""
    for kind, detail, start, end in note.events:
        if kind == "+FootnoteDefinition" and f"[^{detail}]" in part and f"[^{detail}]:" not in part:
            yield note.source[start:end].decode()
        elif kind in ("+Link", "+Image") and detail["id"] and detail["id"] in part:
            yield f"[{detail['id']}]: <{re.sub('[<>]', '', detail['dest_url'])}>"
