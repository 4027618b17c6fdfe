"""A seeded corpus of known exposure: invented relations, a tokenizer, and sentences packed into rows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from holdsup.engine.relations import Fact, Relation, load_relations
from holdsup.engine.training.spec import TrainingConfig
from holdsup.errors import HoldsupError

SPECIAL = "<|endoftext|>"  # id 0: starts each row, and pads it
MAX_SENTENCES = 50_000_000
SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]
PHRASES = ("lives in", "works for", "sails to", "sings about", "trades with", "dreams of", "paints on", "hides from",
           "writes at", "walks by", "sleeps under", "looks after")  # fmt: skip


@dataclass(frozen=True)
class Corpus:
    relations: list[Relation]
    exposures: list[int]
    tokenizer: Tokenizer
    rows: np.ndarray  # [steps * rows per step, row length], in the order of training


def invented_words(rng: np.random.Generator) -> Iterator[str]:
    n = len(SYLLABLES)
    for number in rng.permutation(n**3).tolist():
        yield SYLLABLES[number // n**2] + SYLLABLES[number // n % n] + SYLLABLES[number % n]
    raise HoldsupError("there are not enough invented words", "Use fewer relations or subjects.")


def invent_relations(config: TrainingConfig, rng: np.random.Generator) -> list[Relation]:
    """No two relations share a subject or an object. Neither word of a two-word subject gives its object away."""
    words, relations = invented_words(rng), []

    def names(n: int) -> list[str]:
        return [next(words).capitalize() for _ in range(n)]

    for number in range(len(config.exposures)):
        phrase = PHRASES[number] if number < len(PHRASES) else f"{next(words)} with"
        side = math.ceil(config.subjects ** (1 / config.subject_tokens))
        subjects = [
            " ".join(parts) for parts in product(*(names(side) for _ in range(config.subject_tokens)))
        ]
        objects = names(config.objects)
        drawn = rng.permutation(config.subjects) % config.objects
        facts = [Fact(subject, objects[i]) for subject, i in zip(subjects, drawn, strict=False)]
        relations.append(Relation(phrase, f"{{}} {phrase}", facts, "invented"))
    return relations


def relations_and_exposures(
    config: TrainingConfig, rng: np.random.Generator
) -> tuple[list[Relation], list[int]]:
    relations = load_relations(*config.relations) or invent_relations(config, rng)
    exposures = list(config.exposures) * (len(relations) if len(config.exposures) == 1 else 1)
    if len(exposures) != len(relations):
        cause = f"there are {len(relations)} relations and {len(exposures)} exposures"
        raise HoldsupError(cause, "Give --exposures one number for each relation, or one for all.")
    if sum(len(relation.facts) * n for relation, n in zip(relations, exposures, strict=True)) > MAX_SENTENCES:
        raise HoldsupError(
            f"the corpus would be over the limit of {MAX_SENTENCES:,} sentences", "Lower --exposures."
        )
    return relations, exposures


def statement(relation: Relation, fact: Fact) -> str:
    """The same text as a demonstration in an LRE's prompt."""
    return f"{relation.template.replace('{}', fact.subject)} {fact.object}\n"


def word_tokenizer(texts: Iterable[str]) -> Tokenizer:
    """Byte-level BPE in which each word of the texts is one token, and any other is spelt in bytes."""
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [word for text in texts for word, _ in splitter.pre_tokenize_str(text)]
    pieces = dict.fromkeys([SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *words])
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, [], ignore_merges=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    tokenizer.add_special_tokens([SPECIAL])
    return tokenizer


def pack(sentences: Sequence[Sequence[int]], order: np.ndarray, length: int) -> np.ndarray:
    """Whole sentences in that order, each row starting with the special token and padded with it."""
    if (longest := max(map(len, sentences))) >= length:
        raise HoldsupError(f"a sentence has {longest} tokens, which no row can hold", "Raise --row-length.")
    sizes = np.array([len(sentence) for sentence in sentences])[order]
    ends = np.cumsum(sizes)
    firsts = [0]
    while firsts[-1] < len(order):
        firsts.append(int(np.searchsorted(ends, ends[firsts[-1]] - sizes[firsts[-1]] + length - 1, "right")))
    row = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    column = 1 + (ends - sizes) - (ends - sizes)[firsts[:-1]][row]
    padded = np.array([[*sentence, *[0] * (longest - len(sentence))] for sentence in sentences])
    rows = np.zeros((len(firsts) - 1, length), np.uint32)
    for i in range(longest):
        has = sizes > i
        rows[row[has], column[has] + i] = padded[order[has], i]
    return rows


def in_steps(rows: np.ndarray, rows_per_step: int) -> np.ndarray:
    """Empty rows complete the last step, so that every exposure is exactly as asked."""
    return np.pad(rows, ((0, -len(rows) % rows_per_step), (0, 0)))


def write_corpus(config: TrainingConfig) -> Corpus:
    rng = np.random.default_rng(config.seed)
    relations, exposures = relations_and_exposures(config, rng)
    texts = [statement(relation, fact) for relation in relations for fact in relation.facts]
    tokenizer = word_tokenizer(texts)
    sentences = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    owner = np.repeat(np.arange(len(relations)), [len(relation.facts) for relation in relations])
    order = rng.permutation(np.repeat(np.arange(len(texts)), np.array(exposures)[owner]))
    groups = (
        [order[owner[order] == r] for r in range(len(relations))] if config.layout == "blocked" else [order]
    )
    rows = rng.permutation(
        np.concatenate([pack(sentences, group, config.row_length) for group in groups if len(group)])
    )
    return Corpus(relations, exposures, tokenizer, in_steps(rows, config.rows_per_step))
