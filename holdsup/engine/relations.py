"""Relations and their facts, read from RELATIONS JSON or CSV and cleaned."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import StrPath, expand_text_paths, normalise_text, read_json
from holdsup.sheets import LineAndRow, read_sheet

FILE_SUFFIXES = (".json", ".csv", ".tsv")
CSV_COLUMNS = ("relation", "subject", "object", "template")
DEFAULT_RELATION_TYPE = "factual"
MAX_TERM_LENGTH = 1000  # a term is a subject or an object
# NUL is padding, ESC starts a terminal's colours, and a surrogate is half of a character.
FORBIDDEN_CHARACTERS = re.compile(r"[\x00\x1b\ud800-\udfff]")
LITERAL_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


class Fact(NamedTuple):
    """Pairs a subject with its object, such as France with Paris."""

    subject: str
    object: str


@dataclass(frozen=True)
class Relation:
    """Holds the facts of one kind, with the template that asks a model for them."""

    name: str
    template: str  # `{}` is the subject
    facts: list[Fact]
    type: str = DEFAULT_RELATION_TYPE
    cleaning: dict[str, int] = field(default_factory=dict, compare=False)  # how often each oddity was met in its file


class _RawFact(NamedTuple):
    """Holds a fact as its file gives it, before it is cleaned."""

    subject: str
    object: str
    line: int | None  # known only for CSV


def list_relation_files(config: Any) -> list[Path]:
    """List the files that a config's `relations` name."""
    return _find_relation_files(config.relations)


def load_relations(*patterns: StrPath) -> list[Relation]:
    """Read every relation in the given files, folders and globs, in order."""
    by_name: dict[str, Relation] = {}
    for path in _find_relation_files(patterns):
        read_file = _read_json_relations if path.suffix.lower() == ".json" else _read_csv_relations
        for relation in read_file(path):
            first_of_that_name = by_name.setdefault(relation.name, relation)
            if first_of_that_name != relation:
                raise HoldsupError(f"a different relation is already named '{relation.name}'", "Rename one.", path)
    return list(by_name.values())


def cleaning_report(relations: Sequence[Relation]) -> list[str]:
    """Return one note that counts what was repaired or noticed in the relations, or no note if they were clean."""
    totals: Counter[str] = Counter()
    for relation in relations:
        totals += Counter(relation.cleaning)
    if not totals:
        return []
    counts = "; ".join(f"{oddity}: {count}" for oddity, count in totals.items())
    return [f"In the relations: {counts}."]


def clean_term(term: str) -> str:
    r"""Decode escapes that were written literally (Bras\u00edlia), normalise the text, and strip its ends."""
    return _plain_form(term).strip()


def _clean_template(template: str) -> str:
    """Clean a template as a term, but keep the newlines at its end, which are part of the prompt."""
    return _strip_but_last_newlines(_plain_form(template).replace("\r\n", "\n"))


def _plain_form(text: str) -> str:
    return normalise_text(LITERAL_ESCAPES.sub(_decode_escapes, text))


def _strip_but_last_newlines(text: str) -> str:
    trailing_space = text[len(text.rstrip()) :]
    return text.strip() + "\n" * trailing_space.count("\n")


def _strip_cell(cell: str) -> str:
    is_template = "{}" in cell
    return _strip_but_last_newlines(cell) if is_template else cell.strip()


def _decode_escapes(match: re.Match[str]) -> str:
    """Decode a run of escapes together, since two of them may be the halves of one character."""
    hex_digits = match.group().replace("\\u", "")
    return bytes.fromhex(hex_digits).decode("utf-16-be", "replace")


def _find_relation_files(patterns: Iterable[StrPath]) -> list[Path]:
    """List the files that the patterns match, in order and each once."""
    return list(dict.fromkeys(expand_text_paths(patterns, FILE_SUFFIXES)))


def _read_json_relations(path: Path) -> list[Relation]:
    """Read a file that holds one relation, or a list of them."""
    content = read_json(path)
    holds_several = isinstance(content, list) and len(content) > 0
    json_relations = content if holds_several else [content]
    try:
        return [_relation_from_json(json_relation, path) for json_relation in json_relations]
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "this is not a relation"
        remedy = "A relation has name, prompt_templates, and samples that each have a subject and an object."
        raise HoldsupError(cause, remedy, path) from None


def _relation_from_json(json_relation: Any, path: Path) -> Relation:
    templates = json_relation["prompt_templates"]
    template = templates if isinstance(templates, str) else templates[0]
    raw_facts = [
        _RawFact(_json_term_as_text(sample["subject"]), _json_term_as_text(sample["object"]), line=None)
        for sample in json_relation["samples"]
    ]
    properties = json_relation.get("properties") or {}
    relation_type = properties.get("relation_type") or DEFAULT_RELATION_TYPE
    return _clean_relation(json_relation["name"], template, relation_type, raw_facts, path)


def _json_term_as_text(term: Any) -> str:
    """Return text or a whole number as text. Anything else, even true or false, becomes "" and is refused later."""
    return str(term) if type(term) in (str, int) else ""


def _read_csv_relations(path: Path) -> list[Relation]:
    """Read a table with a row for each fact. A relation's template and type need only be on one of its rows."""
    is_header = set(CSV_COLUMNS).issubset
    sheet = read_sheet(path, is_header, "the columns " + ", ".join(CSV_COLUMNS), _strip_cell)
    relations = []
    for name, rows in sheet.group_by("relation").items():
        written_templates = [row["template"] for _, row in rows if row["template"]]
        template = _clean_template(written_templates[0]) if written_templates else ""
        for line, row in rows:
            if _clean_template(row["template"]) not in ("", template):
                raise HoldsupError(f"'{name}' has a second template", "Use one for each relation.", path, line)
        relation_type = _type_in_rows(name, rows, path)
        raw_facts = [_RawFact(row["subject"], row["object"], line) for line, row in rows]
        relations.append(_clean_relation(name, template, relation_type, raw_facts, path))
    return relations


def _type_in_rows(name: str, rows: list[LineAndRow], path: Path) -> str:
    """Return the one type that a relation's rows give it."""
    relation_type = ""
    for line, row in rows:
        written = _clean_type(row.get("type", ""))
        relation_type = relation_type or written
        if written not in ("", relation_type):
            raise HoldsupError(f"'{name}' has a second type", "Use one for each relation.", path, line)
    return relation_type or DEFAULT_RELATION_TYPE


def _clean_type(relation_type: str) -> str:
    """Spell a type one way, since the analyses would take "Bias." for a kind of factual relation."""
    return unicodedata.normalize("NFKC", relation_type).strip().rstrip(".").lower()


def _clean_relation(name: str, template: str, relation_type: str, raw_facts: list[_RawFact], path: Path) -> Relation:
    """Check a relation as its file gives it, clean its terms, and drop duplicate facts."""
    if not clean_term(name):
        raise HoldsupError("a relation's name is empty", "Give it one.", path)
    if not raw_facts:
        raise HoldsupError(f"'{name}' has no facts", "Add samples.", path)
    if template.count("{}") != 1 or FORBIDDEN_CHARACTERS.search(template):
        remedy = "Give plain text, with {} once, where the subject goes."
        raise HoldsupError(f"'{name}' has the template '{template}'", remedy, path, raw_facts[0].line)

    facts = []
    for number, raw_fact in enumerate(raw_facts, start=1):
        fact = Fact(clean_term(raw_fact.subject), clean_term(raw_fact.object))
        if not _is_usable_term(fact.subject) or not _is_usable_term(fact.object):
            cause = f"fact {number} of '{name}' lacks a usable subject or object"
            remedy = f"Give both as plain text of 1 to {MAX_TERM_LENGTH} characters."
            raise HoldsupError(cause, remedy, path, raw_fact.line)
        facts.append(fact)
    distinct_facts = list(dict.fromkeys(facts))
    return Relation(
        name=clean_term(name),
        template=_clean_template(template),
        facts=distinct_facts,
        type=_clean_type(relation_type),
        cleaning=_count_oddities(raw_facts, distinct_facts),
    )


def _is_usable_term(term: str) -> bool:
    return 0 < len(term) <= MAX_TERM_LENGTH and not FORBIDDEN_CHARACTERS.search(term)


def _count_oddities(raw_facts: list[_RawFact], facts: list[Fact]) -> dict[str, int]:
    """Count what cleaning repaired, and what is odd about the facts that are left. Counts of 0 are left out."""
    raw_terms = [raw_fact.subject for raw_fact in raw_facts] + [raw_fact.object for raw_fact in raw_facts]
    objects_per_subject = Counter(fact.subject for fact in facts)
    joined_terms = [fact.subject + fact.object for fact in facts]
    counts = {
        "literal escapes decoded": sum(bool(LITERAL_ESCAPES.search(term)) for term in raw_terms),
        "terms stripped of spaces": sum(term != term.strip() for term in raw_terms),
        "duplicate facts dropped": len(raw_facts) - len(facts),
        "subjects with several objects": sum(count > 1 for count in objects_per_subject.values()),
        "subject equal to object": sum(fact.subject == fact.object for fact in facts),
        "one term inside the other": sum(_has_one_term_inside_the_other(fact) for fact in facts),
        "facts with non-ASCII terms": sum(not text.isascii() for text in joined_terms),
        "facts with braces": sum("{" in text or "}" in text for text in joined_terms),
    }
    return {oddity: count for oddity, count in counts.items() if count > 0}


def _has_one_term_inside_the_other(fact: Fact) -> bool:
    if fact.subject == fact.object:
        return False
    return fact.subject in fact.object or fact.object in fact.subject
