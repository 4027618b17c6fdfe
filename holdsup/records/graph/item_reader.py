"""Reading one item's file as rows of the graph."""

import json
import os
import posixpath
import re
from itertools import accumulate
from pathlib import Path
from typing import Any

from holdsup import plugins, yamltext
from holdsup.errors import HoldsupError
from holdsup.files import read_text
from holdsup.records.graph.schema import (
    AliasRow,
    CitationRow,
    CitedNumberRow,
    ClaimRow,
    ItemRow,
    ProblemRow,
    SearchRow,
    WrittenTagRow,
)
from holdsup.records.text import codes, items
from holdsup.records.text.check_syntax import read_checks
from holdsup.records.text.citing import citation_matcher
from holdsup.records.text.claims import read_claims
from holdsup.records.text.clauses import Checks
from holdsup.records.text.config import RecordConfig, Reference, Scheme
from holdsup.records.text.prose import Prose
from holdsup.records.text.stray_checks import refuse_stray_checks

EVERY_SCHEMES_REFERENCES = {"superseded_by": Reference("supersedes")}


class ItemReader:
    """Reads one item. An item that cannot be read keeps its code, and as much of its text as can be had."""

    def __init__(self, root: Path, config: RecordConfig, scheme: Scheme, path: str, code: str) -> None:
        self.root = root
        self.config = config
        self.scheme = scheme
        self.path = path
        self.code = code
        self.key = codes.normalise(code)
        self.matcher = citation_matcher(tuple(config.schemes), tuple(config.remotes))
        self.rows: list[Any] = []
        self.header = yamltext.Document({}, {}, path)
        self.body = ""
        self.body_line = 1

    def read(self) -> list[Any]:
        """Return the item's rows, for several tables."""
        readable = self._load()
        prose = self._read_prose(self.body, self.body_line)
        summary = self._read_prose_field("summary")
        condition = self._read_prose_field("promote_when")
        self._add_references()
        self._add_aliases()
        self._add_tags()
        self._add_claims(prose)
        title = self._title(prose)
        status = self._status()
        plain_body = "\n".join(prose.blocks)
        number = self.code.rpartition("-")[2]
        item = ItemRow(
            code=self.code,
            scheme=self.scheme.prefix,
            number=int(number) if number.isdigit() else None,
            title=title,
            status=status,
            in_force=status == self.scheme.active,
            readable=readable,
            summary=summary,
            date=self._field("date"),
            version=self._field("version"),
            words=plain_body.count(" ") + len(prose.blocks),
            promote_when=self._field("promote_when") or None,
            checks=self._checks_json(),
            fields=json.dumps(self.header.data),
        )
        search = SearchRow(f"{self.code} {self.key}", title, f"{summary} {condition}".strip(), plain_body)
        return [*self.rows, item, search]

    def _load(self) -> bool:
        """Set the header and the body, and say whether both could be read."""
        try:
            if _leads_out_of(self.root, self.path):
                raise HoldsupError("this is a link to a file outside the record", "Put the file itself here.")
            text = read_text(f"{self.root}/{self.path}", items.MAX_ITEM_BYTES)
            if not text.lstrip().startswith("---"):
                self.body = text
            parts = items.split(text, self.path)
            self.body = parts.body
            self.body_line = parts.body_line
            self.header = yamltext.parse(parts.header, self.path, parts.header_line)
        except HoldsupError as error:
            self._add_problem("unreadable", error)
            return False
        return True

    def _add_problem(self, kind: str, error: HoldsupError) -> None:
        self.rows.append(ProblemRow(error.line or 1, kind, error.message))

    def _field(self, name: str) -> str:
        return items.as_text(self.header.data.get(name))

    def _title(self, prose: Prose) -> str:
        """Return the title in the front matter, or else the first heading without the item's code."""
        if title := " ".join(self._field("title").split()):
            return title
        if not prose.blocks or not re.search(r"(?m)^# ", self.body):
            return ""
        return re.sub(rf"^{re.escape(self.scheme.prefix)}-\w+\s*[:—–-]\s*", "", prose.blocks[0])

    def _status(self) -> str:
        """Return the status in the scheme's own letter case."""
        typed = self._field("status")
        for status in self.scheme.statuses:
            if status.casefold() == typed.casefold():
                return status
        return typed

    def _read_prose(self, text: str, first_line: int) -> Prose:
        """Parse Markdown, and add the items and the numbers that it cites."""
        prose = Prose(text, first_line, self.matcher)
        for cited, line, context in prose.citations:
            target = codes.normalise(cited.code)
            anchor = cited.anchor
            if anchor:
                anchor = codes.claim_id(anchor) or anchor
            elif target == self.key:
                continue
            self.rows.append(CitationRow(self.key, "cites", target, None, cited.code, anchor, line, context))
        self.rows += [CitedNumberRow(self.code, *number) for number in prose.numbers]
        return prose

    def _read_prose_field(self, name: str) -> str:
        """Read a field as Markdown, and return its plain text."""
        text = self._field(name)
        if not text:
            return ""
        return " ".join(self._read_prose(text, self.header.line((name,))).blocks)

    def _add_references(self) -> None:
        for field, reference in (EVERY_SCHEMES_REFERENCES | self.scheme.references).items():
            for index, value in enumerate(items.as_list(self.header.data.get(field))):
                line = self.header.line((field, index))
                for written in self._codes_in(value):
                    self._add_reference(field, reference, written, line)

    def _add_reference(self, field: str, reference: Reference, written: str, line: int) -> None:
        code, anchor = codes.split_target(written)
        source = self.key
        target = codes.normalise(code)
        if reference.converse == field:  # its own converse: one edge, whichever file wrote it
            source, target = sorted([source, target])
        if reference.backward:  # it is stored as the edge that the other file would have written
            row = CitationRow(target, reference.converse, source, field, code, anchor, line, context="")
        else:
            row = CitationRow(source, field, target, reference.converse, code, anchor, line, context="")
        self.rows.append(row)

    def _codes_in(self, value: str) -> list[str]:
        """List the codes in a field's value. People also write links there, or several codes on a line."""
        if codes.normalise(value) != value or self.config.is_remote(value):
            return [value]
        found = []
        for match in self.matcher.pattern.finditer(value):
            if cited := self.matcher.cited_item(match):
                found.append(f"{cited.code}#{cited.anchor}" if cited.anchor else cited.code)
        return list(dict.fromkeys(found)) or [value]

    def _add_aliases(self) -> None:
        self.rows.append(AliasRow(self.key, self.code, former=False))
        for old_code in items.as_list(self.header.data.get("formerly")):
            self.rows.append(AliasRow(codes.normalise(old_code), self.code, former=True))

    def _add_tags(self) -> None:
        written = self.header.data.get("tags")
        tags = items.as_list(written.split(",") if isinstance(written, str) else written)
        self.rows += [WrittenTagRow(self.code, tag, lender=None) for tag in dict.fromkeys(tags)]
        lenders = items.as_list(self.header.data.get(self.scheme.tags_from or ""))
        if lenders:
            first_lender = self._codes_in(lenders[0])[0]
            self.rows.append(WrittenTagRow(self.code, tag=None, lender=codes.normalise(first_lender)))

    def _add_claims(self, prose: Prose) -> None:
        claims, faults = read_claims(prose)
        self.rows += [ClaimRow(self.code, *claim) for claim in claims]
        self.rows += [ProblemRow(line, "claims", message) for line, message in faults]

    def _checks_json(self) -> str | None:
        method_kinds = plugins.own_kinds() if "checks" in self.header.data else {}
        try:
            refuse_stray_checks(self.header, self.body, self.body_line)
            checks = read_checks(self.header, method_kinds)
        except HoldsupError as error:
            self._add_problem("checks", error)
            checks = Checks(error=str(error))
        return None if checks is None else json.dumps(checks.to_json())


def _leads_out_of(root: Path, path: str) -> bool:
    """Say whether a link takes a path out of the record.

    Resolving every path would take a twentieth of a build, and few have a link in them.
    """
    prefixes = accumulate(path.split("/"), posixpath.join)
    has_link = any(os.path.islink(f"{root}/{prefix}") for prefix in prefixes)
    return has_link and not (root / path).resolve().is_relative_to(root)
