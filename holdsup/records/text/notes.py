"""Parsing a note as people write it, for the graph and the pages alike. A note pays only for what it uses."""

from typing import NamedTuple

from holdsup.records.text.blocks import with_callouts, with_details
from holdsup.records.text.citing import CitationMatcher
from holdsup.records.text.comments import Cut, parse_without_comments
from holdsup.records.text.events import Event, join_texts
from holdsup.records.text.marks import may_hold_marks, with_marks
from holdsup.records.text.wiki_links import with_wiki_links


class ParsedNote(NamedTuple):
    """A Markdown text as a flat list of events."""

    source: bytes  # without the comments that were cut
    events: list[Event]
    cuts: list[Cut]
    rows_with_surplus_cells: set[int]  # the offsets of table rows that are wider than their header
    literal_pipes: list[int]  # the offsets of pipes in table cells that were read as text


def parse_note(text: str, matcher: CitationMatcher) -> ParsedNote:
    """Parse Markdown with its comments, wiki links, callouts, marks and safe tags."""
    parsed, cuts = parse_without_comments(text)
    source = parsed.source
    events = parsed.events
    if parsed.has_wiki_links:
        events = with_wiki_links(source, events, matcher)
    if "!" in text and "[!" in text:
        events = with_callouts(source, events)
    if may_hold_marks(source.decode() if cuts else text):
        events = with_marks(source, events)
        if any(kind == "BlockTag" for kind, _, _, _ in events):
            events = with_details(events)
        events = join_texts(events)
    return ParsedNote(source, events, cuts, parsed.rows_with_surplus_cells, parsed.literal_pipes)
