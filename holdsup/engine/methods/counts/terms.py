"""What to count: the distinct terms, and each fact as a pair of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from holdsup.engine.methods.counts.spec import CountConfig
from holdsup.engine.relations import MAX_TERM_LENGTH, clean_term, cleaning_report, load_relations
from holdsup.errors import HoldsupError
from holdsup.files import expand_text_paths, read_text

MAX_TERMS = 1_000_000
MAX_CHARACTERS = 20_000_000  # of all terms together


@dataclass(frozen=True)
class CountTargets:
    """The terms and the pairs to count."""

    terms: list[str]
    pairs: list[tuple[str, str]]  # the subject and object of each fact
    pair_relations: list[str]  # the name of each fact's relation
    notes: list[str]  # on what was cleaned in reading them


def terms_inputs(config: CountConfig) -> list[Path]:
    """List the files that --terms names."""
    if not config.terms:
        return []
    paths = expand_text_paths([config.terms], (".txt",))
    for path in paths:  # its lines end up in the record, so a study from elsewhere may not name just any file
        if path.resolve().suffix.lower() != ".txt":
            raise HoldsupError("terms are read from a .txt file", "Give one, with a term on each line.", path)
    return paths


def read_targets(config: CountConfig) -> CountTargets:
    """Read the facts of --relations, and the further terms of --terms."""
    relations = load_relations(*config.relations)
    pairs: list[tuple[str, str]] = []
    pair_relations: list[str] = []
    for relation in relations:
        pairs += relation.facts
        pair_relations += [relation.name] * len(relation.facts)

    terms = dict.fromkeys(term for pair in pairs for term in pair)  # a set that keeps its order
    for path in terms_inputs(config):
        terms |= dict.fromkeys(_read_terms(path))
    terms.pop("", None)
    if not terms:
        raise HoldsupError("there are no terms in it", "Give one a line.", config.terms)
    if len(terms) > MAX_TERMS or sum(map(len, terms)) > MAX_CHARACTERS:
        limit = f"{MAX_TERMS:,} terms and {MAX_CHARACTERS:,} characters"
        cause = f"the limit is {limit}, and there are {len(terms):,} terms"
        raise HoldsupError(cause, "Count them in several runs.", config.terms)
    return CountTargets(list(terms), pairs, pair_relations, notes=cleaning_report(relations))


def _read_terms(path: Path) -> Iterator[str]:
    for line_number, line in enumerate(read_text(path).split("\n"), 1):
        if len(line) > MAX_TERM_LENGTH:
            cause = f"this term is over {MAX_TERM_LENGTH} characters"
            raise HoldsupError(cause, "Give one a line.", path, line_number)
        yield clean_term(line)
