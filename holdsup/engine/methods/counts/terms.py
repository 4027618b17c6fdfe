"""What to count: the distinct terms, and each fact as a pair of them."""

from dataclasses import dataclass
from pathlib import Path

from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.relations import MAX_TERM_LENGTH, clean_term, cleaning_report, load_relations
from holdsup.errors import HoldsupError
from holdsup.files import expand_paths, read_text

MAX_TERMS = 1_000_000
MAX_CHARACTERS = 20_000_000  # of all terms together


@dataclass(frozen=True)
class Wanted:
    terms: list[str]
    facts: list[tuple[str, str, str]]  # relation, subject, object
    notes: list[str]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return [fact[1:] for fact in self.facts]


def terms_inputs(config: CountConfig) -> list[Path]:
    paths = expand_paths([config.terms], (".txt",)) if config.terms else []
    for path in paths:  # its lines end up in the record, so a study from elsewhere may not name just any file
        if path.resolve().suffix.lower() != ".txt":
            raise HoldsupError("terms are read from a .txt file", "Give one, with a term on each line.", path)
    return paths


def read_wanted(config: CountConfig) -> Wanted:
    relations = load_relations(*config.relations)
    facts = [(relation.name, *fact) for relation in relations for fact in relation.facts]
    terms = dict.fromkeys(term for _, *pair in facts for term in pair)
    for path in terms_inputs(config):
        for line, text in enumerate(read_text(path).split("\n"), 1):
            if len(text) > MAX_TERM_LENGTH:
                raise HoldsupError(f"this term is over {MAX_TERM_LENGTH} characters", "Give one a line.", path, line)
            terms[clean_term(text)] = None
    terms.pop("", None)
    if not terms:
        raise HoldsupError("there are no terms in it", "Give one a line.", config.terms)
    if len(terms) > MAX_TERMS or sum(map(len, terms)) > MAX_CHARACTERS:
        cause = (
            f"the limit is {MAX_TERMS:,} terms and {MAX_CHARACTERS:,} characters, and there are {len(terms):,} terms"
        )
        raise HoldsupError(cause, "Count them in several runs.", config.terms)
    return Wanted(list(terms), facts, cleaning_report(relations))
