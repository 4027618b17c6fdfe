"""What reading an item's file and a journal's page have in common: front matter, prose, links and excuses."""

import os
import posixpath
import re
from pathlib import Path
from typing import Any

from holdsup import yamltext
from holdsup.errors import HoldsupError
from holdsup.files import read_text
from holdsup.records.graph.schema import (
    CitationRow,
    CitedNumberRow,
    ExcuseRow,
    FileLinkRow,
    HeadingsRow,
    ProblemRow,
    SearchRow,
    WikiTargetRow,
)
from holdsup.records.text import codes, items
from holdsup.records.text.citing import CodeShapes, citation_matcher, linked_file
from holdsup.records.text.comments import visible_value
from holdsup.records.text.config import RecordConfig
from holdsup.records.text.excuses import may_hold_excuses, read_excuses
from holdsup.records.text.prose import Prose, readable_prose

PROSE_FIELDS = ("summary", "promote_when")
KEPT_AS_TYPED = (*PROSE_FIELDS, "checks")  # their comments are dropped where they are shown


class PageReader:
    """Reads one Markdown file as rows. One that cannot be read keeps its code, and as much text as can be had."""

    prose: Prose  # set by `parse_body`

    def __init__(self, root: Path, config: RecordConfig, path: str, code: str, view_folder: str) -> None:
        self.root = root
        self.config = config
        self.path = path
        self.folder = path.rpartition("/")[0]
        self.view_folder = view_folder
        self.code = code
        self.key = codes.normalise(code)
        self.matcher = citation_matcher(CodeShapes.of(config))
        self.rows: list[Any] = []
        self.text = ""
        self.header = yamltext.Document({}, {}, path)
        self.body = ""
        self.body_line = 1

    def load(self, problem_kind: str, needs_front_matter: bool) -> bool:
        """Set the header and the body, and say whether both could be read."""
        try:
            refuse_link_out_of(self.root, self.path)
            self.text = read_text(f"{self.root}/{self.path}", items.MAX_ITEM_BYTES)
            if not self.text.lstrip().startswith("---"):
                self.body = self.text
                if not needs_front_matter:
                    return True
            parts = items.split(self.text, self.path)
            self.body = parts.body
            self.body_line = parts.body_line
            self.header = yamltext.parse(parts.header, self.path, parts.header_line)
        except HoldsupError as error:
            self.add_problem(problem_kind, error)
            return False
        if "<!--" in parts.header or "%%" in parts.header:
            self._drop_comments_from_fields()
        return True

    def _drop_comments_from_fields(self) -> None:
        for name, value in self.header.data.items():
            if name not in KEPT_AS_TYPED:
                self.header.data[name] = visible_value(value)

    def add_problem(self, kind: str, error: HoldsupError) -> None:
        """Add a row for a fault."""
        self.rows.append(ProblemRow(error.line or 1, kind, error.message))

    def field(self, name: str) -> str:
        """Return a field of the front matter as text."""
        return items.as_text(self.header.data.get(name))

    def title(self, prose: Prose) -> str:
        """Return the title in the front matter, or else the first heading without a code before it."""
        if title := " ".join(self.field("title").split()):
            return title
        prefix, _, _ = self.code.rpartition("-")
        return re.sub(rf"^{re.escape(prefix)}-\w+\s*[:—–-]\s*", "", prose.first_title)

    def parse_body(self) -> None:
        """Set `prose`."""
        self.prose = self._parse_prose(self.body, self.body_line)

    def add_body(self) -> None:
        """Add the body's citations, its links and its headings, and the file's excuses."""
        prose = self.prose
        self._add_links(prose)
        self.rows.append(HeadingsRow("\n".join(prose.anchor_titles)))
        self.rows += [WikiTargetRow(codes.normalise(code), file=None) for code in prose.embedded_codes]
        if may_hold_excuses(self.text):
            self.rows += [ExcuseRow(*excuse) for excuse in read_excuses(self.text, self.body_line, prose.html)]

    def read_prose_field(self, name: str) -> str:
        """Read a field as Markdown, and return its plain text."""
        text = self.field(name)
        if not text:
            return ""
        prose = self._parse_prose(text, self.header.line((name,)))
        self._add_links(prose)
        return " ".join(prose.blocks)

    def search_row(self, title: str, short_text: str, plain_body: str) -> SearchRow:
        """Return the texts for the full-text index, with the values of all the other fields."""
        others = [value for name, value in self.header.data.items() if name != "title" and name not in PROSE_FIELDS]
        return SearchRow.of(f"{self.code} {self.key}", title, short_text, plain_body, _values_as_text(others))

    def _parse_prose(self, text: str, first_line: int) -> Prose:
        prose, failure = readable_prose(text, first_line, self.matcher)
        if failure:
            message = f"this Markdown cannot be read ({failure}), and is shown as typed. Simplify it, or split it."
            self.rows.append(ProblemRow(first_line, "markdown", message))
        if prose.unclosed_comment_line:
            message = "this comment is never closed, so it hides all that follows. Close it, or put a \\ before it."
            self.rows.append(ProblemRow(prose.unclosed_comment_line, "markdown", message))
        return prose

    def _add_links(self, prose: Prose) -> None:
        for cited, line, context, url in prose.citations:
            target = codes.normalise(cited.code)
            anchor = cited.anchor
            if anchor:
                anchor = codes.claim_id(anchor) or anchor
            elif target == self.key:
                continue
            file = self._linked_item_file(url) if url else None
            self.rows.append(CitationRow(self.key, "cites", target, None, cited.code, anchor, line, context, file))
        self.rows += [CitedNumberRow(self.code, *number) for number in prose.numbers]
        self.rows += [FileLinkRow(*link) for link in prose.other_links]
        self.rows += [WikiTargetRow(None, posixpath.basename(name).lower()) for name in prose.named_files]

    def _linked_item_file(self, url: str) -> str | None:
        """Return where a link to an item leads. Links in a page that Luria shows elsewhere may start from there."""
        file = linked_file(self.folder, url)
        if file and self.view_folder:
            folder = file.rpartition("/")[0] or "."
            if all(scheme.folder != folder for scheme in self.config.schemes.values()):
                return linked_file(self.view_folder, url)
        return file


def word_count(prose: Prose, plain_body: str) -> int:
    """Count the words of a body, roughly."""
    return plain_body.count(" ") + len(prose.blocks)


def refuse_link_out_of(root: Path, path: str) -> None:
    """Refuse a file if a link takes its path out of the record.

    Resolving every path would take a twentieth of a build, and few have a link in them.
    """
    prefix = str(root)
    for name in path.split("/"):
        prefix += f"/{name}"
        if os.path.islink(prefix) and not (root / path).resolve().is_relative_to(root):
            raise HoldsupError("this is a link to a file outside the record", "Put the file itself here.", path)


def _values_as_text(values: Any) -> str:
    """Join the values at any depth. Their keys are left out, since every item has the same ones."""
    texts = []
    for value in values:
        if type(value) is str:
            texts.append(value)
        elif value:
            texts.append(_values_as_text(value.values() if isinstance(value, dict) else value))
    return " · ".join(texts)
