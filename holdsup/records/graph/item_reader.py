"""Reading items' files as rows of the graph."""

import json
from collections.abc import Collection
from pathlib import Path

from holdsup import plugins
from holdsup.errors import HoldsupError
from holdsup.records.graph.naming import condition_source, likeness
from holdsup.records.graph.page_reader import PageReader, word_count
from holdsup.records.graph.schema import (
    AliasRow,
    CitationRow,
    ClaimRow,
    ItemRow,
    LikenessRow,
    ProblemRow,
    UniqueValueRow,
    WrittenTagRow,
)
from holdsup.records.text import codes, items
from holdsup.records.text.check_syntax import read_checks
from holdsup.records.text.claims import read_claims
from holdsup.records.text.clauses import Checks
from holdsup.records.text.config import RecordConfig, Reference, Scheme
from holdsup.records.text.placeholders import fill
from holdsup.records.text.prose import Prose
from holdsup.records.text.rule_checks import Fields, broken_rules, effective_fields, wrong_target
from holdsup.records.text.stray_checks import refuse_stray_checks
from holdsup.records.text.tags import tag_key

OWN_CODE = 0
FORMER_CODE = 1
SECOND_SPELLING = 2


class ItemReader(PageReader):
    """Reads one item."""

    def __init__(self, root: Path, config: RecordConfig, scheme: Scheme, path: str, code: str) -> None:
        super().__init__(root, config, path, code, scheme.view_folder)
        self.scheme = scheme
        _, _, number = code.rpartition("-")
        self.number = int(number) if number.isdigit() else None
        self._readable = False
        self._summary = ""  # these two as plain text
        self._condition = ""

    @classmethod
    def read_all(cls, readers: Collection["ItemReader"]) -> None:
        """Fill the `rows` of several readers.

        All take each step before any takes the next. That keeps a step's code in the processor's caches, and takes
        about a quarter less time than reading one file after another.
        """
        for step in (
            cls._load_file,
            cls.parse_body,
            cls.add_body,
            cls._read_prose_fields,
            cls._add_fields,
            cls._add_item,
        ):
            for reader in readers:
                step(reader)

    def _load_file(self) -> None:
        self._readable = self.load("unreadable", needs_front_matter=True)

    def _read_prose_fields(self) -> None:
        self._summary = self.read_prose_field("summary")
        self._condition = self.read_prose_field("promote_when")

    def _add_fields(self) -> None:
        fields = effective_fields(self.scheme.rules, self.header.data)
        self._add_references()
        self._add_aliases(fields)
        self._add_tags()
        self._add_claims(self.prose)
        if self._readable:
            self._apply_rules(fields)

    def _add_item(self) -> None:
        prose = self.prose
        title = self.title(prose)
        status = self._status()
        plain_body = "\n".join(prose.blocks)
        item = ItemRow(
            code=self.code,
            scheme=self.scheme.prefix,
            number=self.number,
            title=title,
            status=status,
            in_force=status == self.scheme.active,
            readable=self._readable,
            summary=self._summary,
            date=self.field("date"),
            version=self.field("version"),
            words=word_count(prose, plain_body),
            promote_when=self.field("promote_when") or None,
            checks=self._checks_json(),
            fields=json.dumps(self.header.data),
        )
        self._add_likenesses(item)
        self.rows += [item, self.search_row(title, f"{self._summary} {self._condition}".strip(), plain_body)]

    def _status(self) -> str:
        """Return the status in the scheme's own letter case."""
        typed = self.field("status")
        for status in self.scheme.statuses:
            if status.casefold() == typed.casefold():
                return status
        return typed

    def _apply_rules(self, fields: Fields) -> None:
        """Add the faults that this file alone shows, and the values that no other may have."""
        rules, _ = self.scheme.rules.split()
        for field, position, message in broken_rules(rules, self.header.data, fields):
            self.rows.append(ProblemRow(self.header.line((field, position)), "rule", message))
        for field, rule in rules.fields.items():
            if rule.unique:
                for position, value in enumerate(items.as_list(fields.get(field))):
                    line = self.header.line((field, position))
                    self.rows.append(
                        UniqueValueRow(self.code, self.scheme.prefix, field, value.casefold(), value, line)
                    )

    def _add_references(self) -> None:
        for field, reference in self.scheme.relations.items():
            if field not in self.header.data:
                continue
            values = enumerate(items.as_list(self.header.data[field]))
            named = [(written, index) for index, value in values for written in self._codes_in(value)]
            for position, (written, index) in enumerate(named):
                self._add_reference(field, reference, written, self.header.line((field, index)), position)

    def _add_reference(self, field: str, reference: Reference, written: str, line: int, position: int) -> None:
        code, anchor = codes.split_target(written)
        other = codes.normalise(code)
        if message := wrong_target(self.config, self.scheme, field, code):
            self.rows.append(ProblemRow(line, "rule", message))
        # It is stored as the edge that the other file would have written, so that the two are one.
        backward = reference.backward or (reference.converse == field and other < self.key)
        row = CitationRow(self.key, field, other, reference.converse, code, anchor, line, context="", position=position)
        if backward:
            row = row._replace(source_key=other, relation=row.converse, target_key=self.key, converse=field, backward=1)
        self.rows.append(row)

    def _codes_in(self, value: str) -> list[str]:
        """List the codes in a field's value. People also write links there, or several codes on a line."""
        code, _ = codes.split_target(value)
        if codes.is_code(code) or self.matcher.is_alias(code) or self.config.is_remote(value):
            return [value]
        found = []
        for match in self.matcher.pattern.finditer(value):
            if cited := self.matcher.cited_item(match):
                found.append(f"{cited.code}#{cited.anchor}" if cited.anchor else cited.code)
        return list(dict.fromkeys(found)) or [value]

    def _add_aliases(self, fields: Fields) -> None:
        self.rows.append(AliasRow(self.key, self.code, OWN_CODE))
        for old_code in items.as_list(self.header.data.get("formerly")):
            self.rows.append(AliasRow(codes.normalise(old_code), self.code, FORMER_CODE))
        if self.scheme.alias and self.number is not None:
            own = {"number": str(self.number), "prefix": self.scheme.prefix, "code": codes.padded(self.code)}
            alias = codes.normalise(fill(self.scheme.alias, {**fields, **own}) or "")
            passes_for_a_code = codes.is_code(alias) and alias.rpartition("-")[0] == self.scheme.prefix
            if alias and not passes_for_a_code:
                self.rows.append(AliasRow(alias, self.code, SECOND_SPELLING))

    def _add_likenesses(self, item: ItemRow) -> None:
        condition = condition_source(item.promote_when, item.checks)
        self.rows.append(LikenessRow(self.code, likeness(item.title), likeness(condition) if condition else None))

    def _add_tags(self) -> None:
        written = self.header.data.get("tags")
        tags = items.as_list(written.split(",") if isinstance(written, str) else written)
        self.rows += [WrittenTagRow(self.code, tag, lender=None, key=tag_key(tag)) for tag in dict.fromkeys(tags)]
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
            self.add_problem("checks", error)
            checks = Checks(error=str(error))
        return None if checks is None else json.dumps(checks.to_json())
