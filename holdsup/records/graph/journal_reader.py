"""Reading one page of a journal as rows of the graph."""

import json
import re
from pathlib import Path
from typing import Any

from holdsup.records.graph.page_reader import PageReader, word_count
from holdsup.records.graph.schema import CitedNumberRow, JournalPageRow
from holdsup.records.text.config import Journal, RecordConfig


def journal_page_rows(root: Path, config: RecordConfig, journal: Journal, path: str) -> list[Any]:
    """Return a page's rows, for several tables. Its code is its place, such as devlog-2026.10.07.011443."""
    place = path[len(journal.folder) + 1 : -len(".md")]
    code = f"{journal.name}-" + re.sub(r"[^\w.]", "_", place.replace("/", "."))
    reader = PageReader(root, config, path, code, journal.view_folder)
    readable = reader.load("journal", needs_front_matter=False)
    reader.parse_body()
    reader.add_body()
    prose = reader.prose
    summary = reader.read_prose_field("summary")
    title = reader.title(prose) or place
    plain_body = "\n".join(prose.blocks)
    words = word_count(prose, plain_body)
    page = JournalPageRow(
        code, reader.key, journal.name, title, readable, summary, words, json.dumps(reader.header.data)
    )
    # A journal is history, so the numbers in it are not held to today's evidence.
    rows = [row for row in reader.rows if type(row) is not CitedNumberRow]
    return [*rows, page, reader.search_row(title, summary, plain_body)]
