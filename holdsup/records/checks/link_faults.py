"""The faults of citations and links: they name no item, or lead to no claim, heading or file."""

import contextlib
import posixpath
from typing import NamedTuple
from urllib.parse import unquote

from holdsup.errors import HoldsupError, did_you_mean
from holdsup.records.checks.findings import Findings
from holdsup.records.graph.links import CITES
from holdsup.records.text import codes
from holdsup.records.text.anchors import HeadingAnchors, slug
from holdsup.records.text.citing import CodeShapes, citation_matcher, linked_file
from holdsup.records.text.items import MAX_ITEM_BYTES, split

BROKEN_TARGETS = "broken-targets"  # Luria's name for links to missing files
TOP_OF_PAGE = "top"  # an anchor that every page has


class _Suspect(NamedTuple):
    """A citation that may be at fault, with the item that it names, if any."""

    path: str
    line: int
    written: str
    relation: str
    anchor: str | None
    file: str | None
    code: str | None
    item_path: str


class LinkChecker:
    """Checks the citations and the links in some files."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.graph = findings.graph
        self.config = findings.graph.config
        self._anchors: dict[str, set[str]] = {}  # by path
        self._readable: dict[str, bool] = {}  # of the files that were opened for their anchors
        self._claims: dict[str, list[str]] = {}  # by path

    def check(self) -> None:
        """Add every fault to the findings."""
        for suspect in self._suspects():
            if suspect.code is None:
                self._report_dangling(suspect)
                continue
            if suspect.anchor:
                self._check_anchor_in_item(suspect, suspect.code, suspect.anchor)
            if suspect.file and suspect.file != suspect.item_path:
                self._check_file_of_item(suspect, suspect.file)
            if suspect.relation != CITES and self.config.lint.for_luria and self.findings.with_warnings:
                self._check_spelling(suspect, suspect.code)
        for path, url, line in self.findings.rows(f"SELECT * FROM file_links WHERE {self.findings.in_scope()}"):
            self._check_link(path, url, line)

    def _suspects(self) -> list[_Suspect]:
        rows = self.findings.rows(
            f"""SELECT c.path, line, written, relation, anchor, file, n.code, n.path FROM citations c
                LEFT JOIN names n ON n.key = CASE WHEN backward THEN source_key ELSE target_key END
                WHERE {self.findings.in_scope("c.path")} AND (n.key IS NULL OR anchor NOT NULL OR file != n.path
                                                              OR (relation != '{CITES}' AND written != n.code))"""
        )
        return list(map(_Suspect._make, rows))

    def _add(self, path: str, line: int, kind: str, message: str, name: str = "") -> None:
        """Add an error; or, in a journal, which is never rewritten, a warning."""
        self.findings.add(path, line, kind, message, name=name, is_error=not self.config.journal_of(path))

    def _report_dangling(self, suspect: _Suspect) -> None:
        path = suspect.path
        key = codes.normalise(suspect.written)
        if self.config.is_remote(key):
            return
        message = f"{suspect.written} is not in the record. Mend the code, or write the item."
        if suspect.relation != CITES:  # nothing excuses a reference
            self._add(path, suspect.line, "dangling", message)
            return
        excused = [
            code for name in ("unresolved-ok", "mention-ok") for code in self.findings.excused(name, path, suspect.line)
        ]
        if key in excused or self.findings.excused("unlinted", path):
            return
        if not self.config.journal_of(path):
            name = "foreign-temp-codes" if "-tmp" in key else "unresolved-codes"
            self._add(path, suspect.line, "dangling", message, name)
        elif suspect.file:
            self._add(path, suspect.line, "dangling", message, BROKEN_TARGETS)

    def _check_anchor_in_item(self, suspect: _Suspect, code: str, anchor: str) -> None:
        if not codes.claim_id(anchor):
            self._check_heading(suspect.path, suspect.line, suspect.item_path, code, anchor)
        elif not self._has_claim(suspect.item_path, anchor) and not self._has_heading(suspect.item_path, anchor):
            self._add(suspect.path, suspect.line, "dangling", f"{code} has no claim {anchor}. Mend the id.")

    def _check_file_of_item(self, suspect: _Suspect, file: str) -> None:
        """Warn of a link that has the right code and the wrong path. It works on our site, but not on GitHub."""
        folder = self.config.link_folders(suspect.path)[-1]
        excused = [linked_file(folder, url) for url in self.findings.excused("target-ok", suspect.path, suspect.line)]
        if file not in excused and not self._exists(file):
            right = posixpath.relpath(suspect.item_path, folder)
            message = f"there is no file {file}. Link to {suspect.code} as {right}."
            self.findings.add(suspect.path, suspect.line, "link", message, name=BROKEN_TARGETS, is_error=False)

    def _check_spelling(self, suspect: _Suspect, code: str) -> None:
        is_alias = citation_matcher(CodeShapes.of(self.config)).is_alias(suspect.written)
        if not is_alias and suspect.written != codes.padded(code):
            message = f"Luria does not take {suspect.written} in a reference. Write {codes.padded(code)}."
            self.findings.add(suspect.path, suspect.line, "spelling", message, is_error=False)

    def _check_link(self, path: str, url: str, line: int) -> None:
        files = [linked_file(folder, url) for folder in self.config.link_folders(path)]
        if files[0] is None or url in self.findings.excused("target-ok", path, line):
            return
        is_within_page = not files[0]
        file = path if is_within_page else next((file for file in files if file and self._exists(file)), None)
        anchor = unquote(url.partition("#")[2])
        if file is None:
            self._add(path, line, "link", f"there is no file {files[-1]}. Mend the link, or add it.", BROKEN_TARGETS)
            return
        is_part_of_a_view = is_within_page and len(files) > 1  # its anchor may be in another part
        names_claim = self._has_claim(file, anchor) if anchor else False
        if anchor and file.lower().endswith(".md") and not is_part_of_a_view and not names_claim:
            self._check_heading(path, line, file, "this file" if is_within_page else file, anchor)

    def _exists(self, file: str) -> bool:
        return self.findings.surroundings.exists(file)

    def _check_heading(self, path: str, line: int, file: str, name: str, anchor: str) -> None:
        if not self._has_heading(file, anchor):
            remedy = did_you_mean(slug(anchor), sorted(self._anchors[file])) or "Mend the link."
            self._add(path, line, "link", f"{name} has no heading #{anchor}. {remedy}")

    def _has_claim(self, file: str, anchor: str) -> bool:
        if file not in self._claims:
            self._claims[file] = self.graph.column(
                "SELECT id FROM claims WHERE note IN (SELECT code FROM items WHERE path = ?)", file
            )
        return codes.claim_id(anchor) in self._claims[file]

    def _has_heading(self, file: str, anchor: str) -> bool:
        """Say whether a Markdown file has an anchor. One that cannot be read gets the benefit of the doubt."""
        if anchor == TOP_OF_PAGE or anchor.startswith("^"):  # Obsidian writes #^id for a paragraph
            return True
        wanted = slug(anchor.rpartition("#")[2])  # and #section#subsection
        if file not in self._anchors:
            titles = self.graph.column("SELECT titles FROM headings WHERE path = ?", file)
            self._anchors[file] = set(HeadingAnchors("".join(titles).splitlines()).taken)
        if wanted not in self._anchors[file] and file not in self._readable:
            self._read_anchors(file)
        return wanted in self._anchors[file] or not self._readable[file]

    def _read_anchors(self, file: str) -> None:
        """Add the anchors of a file that is no item, and those that Luria makes from headings with their markup."""
        from holdsup.records.text.prose import Prose  # it loads the Markdown parser

        surroundings = self.findings.surroundings
        self._readable[file] = False
        text = None if surroundings.leads_out(file) else surroundings.file_text(file, MAX_ITEM_BYTES)
        if text is None:
            return
        with contextlib.suppress(HoldsupError):
            if text.lstrip().startswith("---"):
                text = split(text, file).body
            prose = Prose(text, 1, citation_matcher(CodeShapes.of(self.config)))
            for titles in (prose.anchor_titles, prose.typed_headings):
                self._anchors[file].update(HeadingAnchors(titles).taken)
            self._readable[file] = True
