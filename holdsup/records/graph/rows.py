"""One file of the record as rows of the graph. What is wrong with a file becomes rows too."""

import json
import os
import posixpath
import re
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from holdsup import yamltext
from holdsup.digests import file_stamp
from holdsup.errors import HoldsupError, did_you_mean
from holdsup.files import read_text
from holdsup.records.checks.clauses import read_checks
from holdsup.records.evidence.entry import DOCUMENT, read_entry
from holdsup.records.evidence.log import read_act
from holdsup.records.graph.scan import LOG, combined, is_evidence
from holdsup.records.text import codes, items
from holdsup.records.text.citing import citation_matcher
from holdsup.records.text.claims import read_claims
from holdsup.records.text.config import RecordConfig, Reference, Scheme
from holdsup.records.text.prose import Prose

Rows = defaultdict[str, list[tuple[Any, ...]]]  # by table, without the path


class Read(NamedTuple):
    path: str
    stamp: int | None  # taken before the file was read
    rows: Rows
    parts: str = ""  # an entry's other files, whose stamps are part of its own


def read_file(root: Path, config: RecordConfig, path: str) -> Read:
    rows: Rows = defaultdict(list)
    if path.startswith(LOG):
        return Read(path, file_stamp(root / path), _act_rows(root, path, rows))
    if is_evidence(path):
        return _entry(root, path, rows)
    before = file_stamp(f"{root}/{path}")
    folder, name = posixpath.split(path)
    here = [scheme for scheme in config.schemes.values() if scheme.folder == (folder or ".")]
    for scheme in [*here, *config.schemes.values()]:
        if code := codes.file_code(name, scheme.prefix):
            _ItemReader(root, config, scheme, path, code, rows).read()
            break
    else:
        # A misnamed theory must not drop off the board unseen; other pages may live beside the items.
        meant = any(name.upper().startswith(scheme.prefix) for scheme in here)
        message = f"not read: its name is no code. Name it like {here[0].prefix}-001.md, or start it with _."
        rows["problems"].append((1, "unreadable" if meant else "name", message))
    return Read(path, before, rows)


def _act_rows(root: Path, path: str, rows: Rows) -> Rows:
    try:
        act = read_act(root / path)
        rows["acts"].append((act["name"], act["act"], act.get("evidence"), act.get("target"), json.dumps(act)))
    except HoldsupError as error:
        rows["problems"].append((error.line or 1, "log", f"{error.cause}. Restore the file from git, or delete it."))
    return rows


def _entry(root: Path, path: str, rows: Rows) -> Read:
    stamps = {DOCUMENT: file_stamp(root / path / DOCUMENT)}
    entry = read_entry(root / path, lambda name: stamps.update({name: file_stamp(root / path / name)}))
    rows["evidence"].append((entry.id, entry.kind, entry.key, entry.created, entry.problem, entry.digest()))
    rows["metrics"] += [(entry.id, name, *metric) for name, metric in entry.metrics.items()]
    rows["facets"] += [(entry.id, *facet) for facet in entry.facets.items()]
    return Read(path, combined(stamps.values()), rows, "/".join(list(stamps)[1:]))


def _leads_out(root: Path, path: str) -> bool:
    """Resolving every path would take a twentieth of a build, and few have a link in them."""
    linked = any(os.path.islink(f"{root}/{part}") for part in accumulate(path.split("/"), posixpath.join))
    return linked and not (root / path).resolve().is_relative_to(root)


class _ItemReader:
    def __init__(self, root: Path, config: RecordConfig, scheme: Scheme, path: str, code: str, rows: Rows) -> None:
        self.root, self.scheme, self.path, self.code, self.rows = root, scheme, path, code, rows
        self.key, self.config = codes.normalise(code), config
        self.citing = citation_matcher(tuple(config.schemes), tuple(config.remotes))

    def problem(self, kind: str, error: HoldsupError) -> None:
        self.rows["problems"].append((error.line or 1, kind, error.message))

    def read(self) -> None:
        """An item that cannot be read keeps its code, and as much of its text as can be had."""
        header, body, body_line, readable = yamltext.Document({}, {}, self.path), "", 1, True
        try:
            if _leads_out(self.root, self.path):
                raise HoldsupError("this is a link to a file outside the record", "Put the file itself here.")
            text = read_text(f"{self.root}/{self.path}", items.MAX_ITEM_BYTES)
            body = "" if text.lstrip().startswith("---") else text
            source, line, body, body_line = items.split(text, self.path)
            header = yamltext.parse(source, self.path, line)
        except HoldsupError as error:
            self.problem("unreadable", error)
            readable = False
        fields = header.data
        prose = self._prose(body, body_line)
        plain = {name: self._field_prose(header, name) for name in ("summary", "promote_when")}
        self._references(header)
        self._names_and_tags(fields)
        claims, faults = read_claims(prose)
        self.rows["claims"] += [(self.code, *claim) for claim in claims]
        self.rows["problems"] += [(line, "claims", message) for line, message in faults]

        heading = (
            re.sub(rf"^{re.escape(self.scheme.prefix)}-\w+\s*[:—–-]\s*", "", prose.blocks[0]) if prose.blocks else ""
        )
        title = " ".join(items.as_text(fields.get("title")).split()) or (heading if re.search(r"(?m)^# ", body) else "")
        typed = items.as_text(fields.get("status"))
        status = next((s for s in self.scheme.statuses if s.casefold() == typed.casefold()), typed)
        text, tail = "\n".join(prose.blocks), self.code.rpartition("-")[2]
        self.rows["items"].append((
            self.code, self.scheme.prefix, int(tail) if tail.isdigit() else None, title, status,
            status == self.scheme.active, readable, plain["summary"], items.as_text(fields.get("date")),
            items.as_text(fields.get("version")), text.count(" ") + len(prose.blocks),
            items.as_text(fields.get("promote_when")) or None, self._checks(header), json.dumps(fields),
        ))  # fmt: skip
        self.rows["search"].append((f"{self.code} {self.key}", title, " ".join(plain.values()).strip(), text))

    def _prose(self, text: str, line: int) -> Prose:
        prose = Prose(text, line, self.citing)
        for (written, anchor, _), at, context in prose.citations:
            if (target := codes.normalise(written)) != self.key or anchor:
                anchor = anchor and (codes.claim_id(anchor) or anchor)
                self.rows["citations"].append((self.key, "cites", target, None, written, anchor, at, context))
        self.rows["cited_numbers"] += [(self.code, *number) for number in prose.numbers]
        return prose

    def _field_prose(self, header: yamltext.Document, name: str) -> str:
        text = items.as_text(header.data.get(name))
        return " ".join(self._prose(text, header.line((name,))).blocks) if text else ""

    def _references(self, header: yamltext.Document) -> None:
        for field, (converse, backward) in (
            {"superseded_by": Reference("supersedes")} | self.scheme.references
        ).items():
            for number, value in enumerate(items.as_list(header.data.get(field))):
                line = header.line((field, number))
                for written in self._codes_in(value):
                    code, anchor = codes.split_target(written)
                    ends = [self.key, codes.normalise(code)]
                    if converse == field:  # its own converse: one edge, whichever file wrote it
                        ends.sort()
                    edge = (ends[1], converse, ends[0], field) if backward else (ends[0], field, ends[1], converse)
                    self.rows["citations"].append((*edge, code, anchor, line, ""))

    def _codes_in(self, value: str) -> list[str]:
        """A field holds codes, though people also write links, or several codes on a line."""
        if codes.normalise(value) != value or self.config.is_remote(value):
            return [value]
        found = [cited for match in self.citing.pattern.finditer(value) if (cited := self.citing.cited(match))]
        return list(dict.fromkeys(f"{c.code}#{c.anchor}" if c.anchor else c.code for c in found)) or [value]

    def _names_and_tags(self, fields: dict[str, Any]) -> None:
        self.rows["aliases"].append((self.key, self.code, 0))
        self.rows["aliases"] += [(codes.normalise(old), self.code, 1) for old in items.as_list(fields.get("formerly"))]
        tags = fields.get("tags")
        tags = items.as_list(tags.split(",") if isinstance(tags, str) else tags)
        self.rows["written_tags"] += [(self.code, tag, None) for tag in dict.fromkeys(tags)]
        for lender in items.as_list(fields.get(self.scheme.tags_from or ""))[:1]:
            self.rows["written_tags"].append((self.code, None, codes.normalise(self._codes_in(lender)[0])))

    def _checks(self, header: yamltext.Document) -> str | None:
        """The checks as JSON. Faulty ones are kept as their fault, so that they can never be met."""
        try:
            for key in header.data:
                if key in ("met_if", "refuted_if"):
                    raise header.error((key,), f"{key} belongs under checks", "Indent it below a `checks:` line.")
                meant = key not in ("checks", "promote_when") and key.lower().replace("-", "_").replace(" ", "_")
                if meant in ("check", "checks", "cheks", "chekcs", "promote_when", "promotewhen"):
                    raise header.error((key,), f"'{key}' is not read", did_you_mean(key, ("checks", "promote_when")))
            return json.dumps(read_checks(header)) if "checks" in header.data else None
        except HoldsupError as error:
            self.problem("checks", error)
            return json.dumps({"error": str(error)})
