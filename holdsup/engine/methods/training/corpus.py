"""A seeded corpus of known exposure, which states each fact of given or invented relations a chosen number of times."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from holdsup.engine.methods.training.spec import PretrainConfig, TrainingConfig
from holdsup.engine.methods.training.tokens import (
    SPECIAL_TOKEN,
    pack_documents,
    pack_sentences,
    pad_to_multiple,
    word_tokenizer,
)
from holdsup.engine.relations import Fact, Relation, load_relations
from holdsup.errors import HoldsupError

MAX_SENTENCES = 50_000_000
CHARACTERS_PER_TOKEN = 6  # more than English takes under our tokenizer
SYLLABLES = [consonant + vowel for consonant, vowel in product("bdfgklmnprstvz", "aeiou")]
RELATION_PHRASES = (
    "lives in",
    "works for",
    "sails to",
    "sings about",
    "trades with",
    "dreams of",
    "paints on",
    "hides from",
    "writes at",
    "walks by",
    "sleeps under",
    "looks after",
)


@dataclass(frozen=True)
class TrainingCorpus:
    """The rows that a model is trained on, and what they state."""

    relations: list[Relation]
    exposures: list[int]  # for each relation, how often each of its facts is stated
    tokenizer: Tokenizer
    rows: np.ndarray  # [steps * rows per step, row length], in the order of training


def build_corpus(config: PretrainConfig) -> TrainingCorpus:
    """Build the corpus of one `pretrain` run."""
    rng = np.random.default_rng(config.seed)
    builder = CorpusBuilder(config, rng)
    order = builder.shuffle_statements(builder.exposures, rng)
    groups = builder.split_by_relation(order) if config.layout == "blocked" else [order]
    packed_groups = [pack_sentences(builder.statement_ids, group, config.row_length) for group in groups]
    for side, mentions in (("subject", config.subject_mentions), ("object", config.object_mentions)):
        if any(mentions):
            packed_groups.append(_pack_mentions(builder, side, mentions, config.row_length, rng))
    return builder.assemble(packed_groups, builder.exposures, rng)


def _pack_mentions(
    builder: "CorpusBuilder", side: str, mentions: Sequence[int], row_length: int, rng: np.random.Generator
) -> np.ndarray:
    """Pack rows that list only subjects, or only objects, one to a line. Such rows add to no pair's count."""
    mentions_by_relation = _one_for_each(builder.relations, mentions, f"--{side}-mentions")
    lines = []
    repeats = []
    for relation, count in zip(builder.relations, mentions_by_relation, strict=True):
        # A term keeps the space that it has in a statement, so that it is the same token.
        follows_space = side == "object" or " {}" in relation.template
        space = " " if follows_space else ""
        for term in dict.fromkeys(getattr(fact, side) for fact in relation.facts):
            lines.append(f"{space}{term}\n")
            repeats.append(count)
    require_within_size_limit(sum(repeats))
    line_ids = [encoding.ids for encoding in builder.tokenizer.encode_batch(lines)]
    order = rng.permutation(np.repeat(np.arange(len(lines)), repeats))
    return pack_sentences(line_ids, order, row_length)


class CorpusBuilder:
    """What a corpus is made from: a statement of each fact, a tokenizer, and rows of any background text.

    Statements are numbered from 0, through all the relations in order.
    """

    def __init__(self, config: TrainingConfig, rng: np.random.Generator, extra_words: Sequence[str] = ()) -> None:
        self.rows_per_step = config.rows_per_step
        self.relations, self.exposures = relations_and_exposures(config, rng)
        self.statements = [statement(relation, fact) for relation in self.relations for fact in relation.facts]
        fact_counts = [len(relation.facts) for relation in self.relations]
        self.statement_relation = np.repeat(np.arange(len(self.relations)), fact_counts)  # its relation's number

        background = read_background(config)
        self.tokenizer = word_tokenizer([*self.statements, *extra_words], background)
        self.encodings = self.tokenizer.encode_batch(self.statements)
        self.statement_ids = [encoding.ids for encoding in self.encodings]
        self.background_rows = pack_documents(background, self.tokenizer, config.background_tokens, config.row_length)

    def shuffle_statements(self, exposures: Sequence[int], rng: np.random.Generator) -> np.ndarray:
        """Return the statements' numbers in a random order, each as often as its relation's exposure."""
        repeats = np.array(exposures)[self.statement_relation]
        return rng.permutation(np.repeat(np.arange(len(self.statements)), repeats))

    def split_by_relation(self, order: np.ndarray) -> list[np.ndarray]:
        """Split statement numbers into a group for each relation that has any, keeping their order."""
        relation_numbers = self.statement_relation[order]
        groups = [order[relation_numbers == number] for number in range(len(self.relations))]
        return [group for group in groups if len(group) > 0]

    def assemble(
        self, packed_groups: list[np.ndarray], exposures: list[int], rng: np.random.Generator
    ) -> TrainingCorpus:
        """Shuffle these groups' rows together with the background's, to make the corpus.

        Empty rows complete the last step, so that every exposure is exactly as asked.
        """
        rows = rng.permutation(np.concatenate([*packed_groups, self.background_rows]))
        return TrainingCorpus(self.relations, exposures, self.tokenizer, pad_to_multiple(rows, self.rows_per_step))


def relations_and_exposures(config: TrainingConfig, rng: np.random.Generator) -> tuple[list[Relation], list[int]]:
    """Load the config's relations, or else invent some, and return them with one exposure for each."""
    relations = load_relations(*config.relations)
    if not relations:
        relations = invent_relations(config, rng)
    exposures = _one_for_each(relations, config.exposures, "--exposures")
    sentences = sum(len(relation.facts) * exposure for relation, exposure in zip(relations, exposures, strict=True))
    require_within_size_limit(sentences)
    return relations, exposures


def _one_for_each(relations: list[Relation], numbers: Sequence[int], flag: str) -> list[int]:
    """Return an option's number for each relation. A single number serves them all."""
    if len(numbers) == 1:
        return list(numbers) * len(relations)
    if len(numbers) != len(relations):
        cause = f"there are {len(relations)} relations, and {flag} has {len(numbers)} numbers"
        raise HoldsupError(cause, f"Give {flag} one number for each relation, or one for all.")
    return list(numbers)


def require_within_size_limit(sentences: int) -> None:
    """Refuse a corpus of more than MAX_SENTENCES sentences."""
    if sentences > MAX_SENTENCES:
        cause = f"the corpus would be over the limit of {MAX_SENTENCES:,} sentences"
        raise HoldsupError(cause, "State the facts less often.")


def statement(relation: Relation, fact: Fact) -> str:
    """Write a fact as a line of text, the same as a demonstration in an LRE's prompt."""
    filled_template = relation.template.replace("{}", fact.subject)
    return f"{filled_template} {fact.object}\n"


def read_background(config: TrainingConfig) -> list[str]:
    """Read documents from the start of the user's background text, enough to give the tokens asked for."""
    if not config.background:
        return []
    from holdsup.engine.corpora.corpus import open_corpus
    from holdsup.engine.corpora.spec import CorpusConfig

    documents = []
    characters_left = CHARACTERS_PER_TOKEN * config.background_tokens
    for text in open_corpus(CorpusConfig(config.background)).texts():
        documents.append(text[:characters_left].replace(SPECIAL_TOKEN, " "))
        characters_left -= len(text)
        if characters_left <= 0:
            break
    return documents


class _Grouping(NamedTuple):
    """The subjects of an invented relation, and which object each has."""

    subjects: list[str]
    object_numbers: np.ndarray  # [subjects]


def invent_relations(config: TrainingConfig, rng: np.random.Generator) -> list[Relation]:
    """Invent a relation for each exposure, with its own objects.

    Each has its own subjects too, except that relation k of the second half takes those of relation k if
    `config.share` has a value for it.
    """
    words = _invent_words(rng)
    second_half_start = math.ceil(len(config.exposures) / 2)
    relations = []
    groupings: list[_Grouping] = []
    for number in range(len(config.exposures)):
        phrase = RELATION_PHRASES[number] if number < len(RELATION_PHRASES) else f"{next(words)} with"
        subjects = _invent_subjects(words, config.subjects, config.subject_tokens)
        objects = _take_names(words, config.objects)
        grouping = _Grouping(subjects, object_numbers=rng.permutation(config.subjects) % config.objects)
        partner = number - second_half_start
        if 0 <= partner < len(config.share):
            grouping = _copy_partly(groupings[partner], config.share[partner], rng)
        groupings.append(grouping)

        pairs = zip(grouping.subjects, grouping.object_numbers, strict=True)
        facts = [Fact(subject, objects[object_number]) for subject, object_number in pairs]
        relations.append(Relation(name=phrase, template="{} " + phrase, facts=facts, type="invented"))
    return relations


def _invent_words(rng: np.random.Generator) -> Iterator[str]:
    """Yield every word of three syllables once, in a random order, and then raise."""
    base = len(SYLLABLES)
    for number in rng.permutation(base**3).tolist():
        first_two, third = divmod(number, base)
        first, second = divmod(first_two, base)
        yield SYLLABLES[first] + SYLLABLES[second] + SYLLABLES[third]
    raise HoldsupError("there are not enough invented words", "Use fewer relations or subjects.")


def _take_names(words: Iterator[str], count: int) -> list[str]:
    return [word.capitalize() for word in islice(words, count)]


def _invent_subjects(words: Iterator[str], count: int, words_per_subject: int) -> list[str]:
    """Invent subjects. Those of two words combine a few first and second names, so neither gives the object away."""
    names_per_position = math.ceil(count ** (1 / words_per_subject))
    names = [_take_names(words, names_per_position) for _ in range(words_per_subject)]
    subjects = [" ".join(combination) for combination in product(*names)]
    return subjects[:count]


def _copy_partly(grouping: _Grouping, share: float, rng: np.random.Generator) -> _Grouping:
    """Copy a grouping. This share of the subjects keep their object's number, and the rest shuffle theirs."""
    object_numbers = grouping.object_numbers.copy()
    kept_count = round(share * len(object_numbers))
    shuffled = rng.permutation(len(object_numbers))[kept_count:]
    object_numbers[shuffled] = rng.permutation(object_numbers[shuffled])
    return _Grouping(grouping.subjects, object_numbers)
