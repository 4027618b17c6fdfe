"""Reading `checks` from front matter, with every fault refused by line."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from holdsup.errors import HoldsupError, suggest_choice
from holdsup.records.text import expression
from holdsup.records.text.clauses import (
    MET_IF,
    REFUTED_IF,
    Checks,
    Clause,
    ClauseGroup,
    EvidenceClause,
    ItemClause,
    ReviewClause,
)
from holdsup.records.text.row_expression import parse_filter
from holdsup.records.text.values import NAME
from holdsup.yamltext import Document, Where

CHECK_PARTS = (MET_IF, REFUTED_IF)
# The key that starts each form of clause, with the further keys that it takes.
CLAUSE_FORMS = {
    "all": (),
    "any": (),
    "evidence": ("where", "expect", "at_least", "distinct", "table", "rows", "over"),
    "item": ("status",),
    "review": (),
}
MAX_CLAUSES = 200
MAX_COUNT_DIGITS = 6
POOLED_OVER = "entries"
_PARSERS: dict[str, Callable[[str], object]] = {
    "where": partial(expression.parse, over_facets=True),
    "expect": expression.parse,
    "rows": parse_filter,
}
_FORMS_REMEDY = f"Start a clause with one of: {', '.join(CLAUSE_FORMS)}."


def read_checks(header: Document, method_kinds: Mapping[str, str]) -> Checks | None:
    """Read an item's checks, if it has any. `method_kinds` gives the kind of evidence that each method files."""
    if "checks" not in header.data:
        return None
    written = header.data["checks"]
    if not isinstance(written, dict) or not written:
        cause = "checks holds neither met_if nor refuted_if"
        raise header.error(("checks",), cause, "Put the clauses under `met_if:`.")
    for key in written:
        if key not in CHECK_PARTS:
            raise header.error(("checks", key), f"checks has no key '{key}'", suggest_choice(key, CHECK_PARTS))
    reader = _ClauseReader(header, method_kinds)
    parts = {part: reader.read(written[part], ("checks", part)) for part in CHECK_PARTS if part in written}
    if reader.leaf_count > MAX_CLAUSES:
        raise header.error(("checks",), f"there are over {MAX_CLAUSES} clauses", "Split the item.")
    return Checks(parts.get(MET_IF), parts.get(REFUTED_IF))


class _ClauseReader:
    """Reads the clauses of one item. `where` is always the path of keys to what is being read."""

    def __init__(self, header: Document, method_kinds: Mapping[str, str]) -> None:
        self.header = header
        self.method_kinds = method_kinds
        self.leaf_count = 0

    def read(self, written: Any, where: Where) -> Clause:
        if isinstance(written, list):
            return self._group("all", written, where)
        form = self._form(written, where)
        if form in ("all", "any"):
            return self._group(form, written[form], (*where, form))
        self.leaf_count += 1
        fields = self._text_fields(written, where)
        line = self.header.line(where)
        if form == "evidence":
            return self._evidence(fields, where)
        if form == "review":
            return ReviewClause(" ".join(fields["review"].split()), line)
        if "status" not in fields:
            raise self.header.error(where, "this clause does not say what status the item needs", "Add `status:`.")
        return ItemClause(fields["item"], fields["status"], line)

    def _form(self, written: Any, where: Where) -> str:
        """Return the key that says what the clause is about, and refuse keys that do not go with it."""
        if not isinstance(written, dict) or not written:
            raise self.header.error(where, "this is not a clause", _FORMS_REMEDY)
        forms = [key for key in written if key in CLAUSE_FORMS]
        if len(forms) == 1:
            known = [forms[0], *CLAUSE_FORMS[forms[0]]]
        else:
            known = [*CLAUSE_FORMS, *CLAUSE_FORMS["evidence"], *CLAUSE_FORMS["item"]]
        for key in written:
            if key not in known:
                raise self.header.error((*where, key), f"this clause has no key '{key}'", suggest_choice(key, known))
        if not forms:
            raise self.header.error(where, "this clause does not say what it is about", _FORMS_REMEDY)
        if len(forms) > 1:
            raise self.header.error(where, f"{' and '.join(forms)} are in one clause", "Give each its own `- ` line.")
        return forms[0]

    def _text_fields(self, written: dict[str, Any], where: Where) -> dict[str, str]:
        for key, value in written.items():
            if not isinstance(value, str) or not value.strip():
                remedy = "Give it text, in quotes if it starts with a symbol."
                raise self.header.error((*where, key), f"'{key}' needs one value", remedy)
        return {key: value.strip() for key, value in written.items()}

    def _group(self, mode: str, written: Any, where: Where) -> ClauseGroup:
        if not written:
            cause = f"an empty '{mode}' would settle nothing"
            raise self.header.error(where, cause, "Put at least one clause under it.")
        if not isinstance(written, list):
            return ClauseGroup(mode, [self.read(written, where)])
        return ClauseGroup(mode, [self.read(inner, (*where, index)) for index, inner in enumerate(written)])

    def _evidence(self, fields: dict[str, str], where: Where) -> EvidenceClause:
        kind = self._kind(fields["evidence"].lower(), (*where, "evidence"))
        count = fields.get("at_least", "1")
        is_whole_number = count.isascii() and count.isdigit() and len(count) <= MAX_COUNT_DIGITS
        if not is_whole_number or int(count) < 1:
            cause = f"at_least cannot be '{count}'"
            raise self.header.error((*where, "at_least"), cause, "Give a whole number from 1.")
        if "distinct" in fields and not fields["distinct"].isidentifier():
            raise self.header.error((*where, "distinct"), "distinct takes one facet", "Name it, such as model.")
        for key, parse in _PARSERS.items():
            if key in fields:
                try:
                    parse(fields[key])
                except HoldsupError as error:
                    raise self.header.error((*where, key), error.cause, error.remedy) from None
        self._verify_rows(fields, where)
        return EvidenceClause(
            evidence=kind,
            where=fields.get("where"),
            expect=fields.get("expect"),
            at_least=int(count),
            distinct=fields.get("distinct"),
            table=fields["table"].lower() if "table" in fields else None,
            rows=fields.get("rows"),
            over=POOLED_OVER if "over" in fields else None,
            line=self.header.line(where),
        )

    def _verify_rows(self, fields: dict[str, str], where: Where) -> None:
        """Refuse keys about rows that the clause would pass over."""
        if fields.get("over", POOLED_OVER).lower() != POOLED_OVER:
            raise self.header.error((*where, "over"), f"over cannot be '{fields['over']}'", "Write `over: entries`.")
        if "over" in fields and "table" in fields:
            cause = "`over: entries` reads metrics and facets, and no table"
            raise self.header.error((*where, "table"), cause, "Keep one of the two.")
        row_keys = [key for key in ("table", "rows", "over") if key in fields]
        expect = expression.parse(fields["expect"]) if "expect" in fields else None
        name = expect.names[0] if expect and expect.names else "acc"
        remedy = f"Say which number the rows must come to, as in `min({name})` or `mean({name})`."
        if row_keys and not (expect and expect.aggregates):
            raise self.header.error((*where, row_keys[0]), f"`expect` does not use `{row_keys[0]}`", remedy)
        if "over" in fields and expect and expect.names:
            raise self.header.error((*where, "expect"), f"each pooled entry has its own {name}", remedy)

    def _kind(self, kind: str, where: Where) -> str:
        # The command's name is the likeliest slip, and under refuted_if a kind that never matches blocks nothing.
        meant = self.method_kinds.get(kind, kind)
        if meant != kind:
            raise self.header.error(where, f"'{kind}' is a command, not a kind", f"Did you mean '{meant}'?")
        if not NAME.fullmatch(kind) or kind.startswith("ev-"):
            raise self.header.error(where, f"'{kind}' is not a kind of evidence", "Name a kind, such as correlation.")
        return kind
