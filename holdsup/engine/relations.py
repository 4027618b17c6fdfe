"""Relations and their facts, read from RELATIONS JSON or CSV and cleaned."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from holdsup.errors import HoldsupError
from holdsup.files import StrPath, expand_paths, normalise_text, read_json
from holdsup.sheets import read_sheet

ENDINGS = (".json", ".csv", ".tsv")
COLUMNS = ("relation", "subject", "object", "template")
MAX_TERM_LENGTH = 1000
CONTROLS = re.compile(r"[\x00\x1b\ud800-\udfff]")  # padding, a terminal's colours, and halves of a character
ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


class Fact(NamedTuple):
    subject: str
    object: str


@dataclass(frozen=True)
class Relation:
    name: str
    template: str  # `{}` is the subject
    facts: list[Fact]
    type: str = "factual"
    cleaning: dict[str, int] = field(default_factory=dict, compare=False)  # what was repaired or noticed


def relation_files(patterns: Iterable[StrPath]) -> list[Path]:
    return list(dict.fromkeys(expand_paths(patterns, ENDINGS)))


def relation_inputs(config: Any) -> list[Path]:
    return relation_files(config.relations)


def load_relations(*patterns: StrPath) -> list[Relation]:
    """Every relation in the given files, folders and globs, in order."""
    relations: dict[str, Relation] = {}
    for path in relation_files(patterns):
        for relation in _read_json(path) if path.suffix.lower() == ".json" else _read_csv(path):
            if relations.setdefault(relation.name, relation) != relation:
                raise HoldsupError(f"a different relation is already named '{relation.name}'", "Rename one.", path)
    return list(relations.values())


def cleaning_report(relations: Sequence[Relation]) -> list[str]:
    """One sentence on what was repaired or noticed, or none."""
    total = sum((Counter(relation.cleaning) for relation in relations), Counter())
    return ["In the relations: " + "; ".join(f"{what}: {n}" for what, n in total.items()) + "."] if total else []


def _read_json(path: Path) -> list[Relation]:
    data = read_json(path)
    relations = []
    for one in data if isinstance(data, list) and data else [data]:
        try:
            templates = one["prompt_templates"]
            template = templates if isinstance(templates, str) else templates[0]
            samples = [(None, sample["subject"], sample["object"]) for sample in one["samples"]]
            kind = (one.get("properties") or {}).get("relation_type") or "factual"
            relations.append(_relation(one["name"], template, kind, samples, path))
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else "this is not a relation"
            remedy = "A relation has name, prompt_templates, and samples that each have a subject and an object."
            raise HoldsupError(cause, remedy, path) from None
    return relations


def _read_csv(path: Path) -> list[Relation]:
    sheet = read_sheet(path, set(COLUMNS).issubset, "the columns " + ", ".join(COLUMNS))
    relations = []
    for name, rows in sheet.grouped("relation").items():
        template = next((clean_term(row["template"]) for _, row in rows if row["template"]), "")
        for line, row in rows:
            if clean_term(row["template"]) not in ("", template):
                raise HoldsupError(f"'{name}' has a second template", "Use one for each relation.", path, line)
        samples = [(line, row["subject"], row["object"]) for line, row in rows]
        relations.append(_relation(name, template, rows[0][1].get("type") or "factual", samples, path))
    return relations


def clean_term(term: str) -> str:
    """Undo escapes that were written literally (Bras\\u00edlia), and strip the ends."""

    def unescape(match: re.Match[str]) -> str:
        return bytes.fromhex(match[0].replace("\\u", "")).decode("utf-16-be", "replace")

    return normalise_text(ESCAPES.sub(unescape, term)).strip()


def _relation(
    name: str, template: str, kind: str, samples: Sequence[tuple[int | None, Any, Any]], path: Path
) -> Relation:
    if not samples:
        raise HoldsupError(f"'{name}' has no facts", "Add samples.", path)
    if template.count("{}") != 1 or CONTROLS.search(template):
        remedy = "Give plain text, with {} once, where the subject goes."
        raise HoldsupError(f"'{name}' has the template '{template}'", remedy, path, samples[0][0])
    seen: Counter[str] = Counter()
    facts: dict[Fact, None] = {}
    for number, (line, *given) in enumerate(samples, 1):
        raw = [str(term) if type(term) in (str, int) else "" for term in given]
        fact = Fact(*map(clean_term, raw))
        if not all(0 < len(term) <= MAX_TERM_LENGTH and not CONTROLS.search(term) for term in fact):
            remedy = f"Give both as plain text of 1 to {MAX_TERM_LENGTH} characters."
            raise HoldsupError(f"fact {number} of '{name}' lacks a usable subject or object", remedy, path, line)
        seen["literal escapes decoded"] += sum(bool(ESCAPES.search(term)) for term in raw)
        seen["terms stripped of spaces"] += sum(term != term.strip() for term in raw)
        seen["duplicate facts dropped"] += fact in facts
        facts[fact] = None
    seen["subjects with several objects"] = sum(n > 1 for n in Counter(s for s, _ in facts).values())
    seen["subject equal to object"] = sum(s == o for s, o in facts)
    seen["one term inside the other"] = sum(s != o and (s in o or o in s) for s, o in facts)
    seen["facts with non-ASCII terms"] = sum(not (s + o).isascii() for s, o in facts)
    seen["facts with braces"] = sum("{" in s + o or "}" in s + o for s, o in facts)
    return Relation(clean_term(name), clean_term(template), list(facts), kind.strip().lower(), dict(+seen))
