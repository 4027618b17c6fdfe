"""A seeded corpus of known exposure: invented relations, a tokenizer, and sentences packed into rows."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from holdsup.engine.methods.training.spec import TrainingConfig
from holdsup.engine.relations import Fact, Relation, load_relations
from holdsup.errors import HoldsupError

SPECIAL = "<|endoftext|>"  # id 0: starts each row, and pads it
MAX_SENTENCES = 50_000_000
BACKGROUND_WORDS = 4000
BYTES_A_TOKEN = 6  # more than English takes under this tokenizer
SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]
PHRASES = ("lives in", "works for", "sails to", "sings about", "trades with", "dreams of", "paints on", "hides from",
           "writes at", "walks by", "sleeps under", "looks after")  # fmt: skip


@dataclass(frozen=True)
class TrainingCorpus:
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
    """Relations have their own objects, and their own subjects unless `share` says otherwise.

    Neither word of a two-word subject gives its object away.
    """
    words, relations, half = invented_words(rng), [], (len(config.exposures) + 1) // 2
    made: list[tuple[list[str], np.ndarray]] = []

    def names(n: int) -> list[str]:
        return [next(words).capitalize() for _ in range(n)]

    for number in range(len(config.exposures)):
        phrase = PHRASES[number] if number < len(PHRASES) else f"{next(words)} with"
        side = math.ceil(config.subjects ** (1 / config.subject_tokens))
        subjects = [" ".join(parts) for parts in product(*(names(side) for _ in range(config.subject_tokens)))]
        objects = names(config.objects)
        drawn = rng.permutation(config.subjects) % config.objects
        if 0 <= number - half < len(config.share):
            subjects, drawn = made[number - half][0], made[number - half][1].copy()
            free = rng.permutation(config.subjects)[round(config.share[number - half] * config.subjects) :]
            drawn[free] = rng.permutation(drawn[free])
        made.append((subjects, drawn))
        facts = [Fact(subject, objects[i]) for subject, i in zip(subjects, drawn, strict=False)]
        relations.append(Relation(phrase, f"{{}} {phrase}", facts, "invented"))
    return relations


def relations_and_exposures(config: TrainingConfig, rng: np.random.Generator) -> tuple[list[Relation], list[int]]:
    relations = load_relations(*config.relations) or invent_relations(config, rng)
    exposures = list(config.exposures) * (len(relations) if len(config.exposures) == 1 else 1)
    if len(exposures) != len(relations):
        cause = f"there are {len(relations)} relations and {len(exposures)} exposures"
        raise HoldsupError(cause, "Give --exposures one number for each relation, or one for all.")
    require_size(sum(len(relation.facts) * n for relation, n in zip(relations, exposures, strict=True)))
    return relations, exposures


def require_size(sentences: int) -> None:
    if sentences > MAX_SENTENCES:
        raise HoldsupError(
            f"the corpus would be over the limit of {MAX_SENTENCES:,} sentences", "State the facts less often."
        )


def statement(relation: Relation, fact: Fact) -> str:
    """The same text as a demonstration in an LRE's prompt."""
    return f"{relation.template.replace('{}', fact.subject)} {fact.object}\n"


def read_background(config: TrainingConfig) -> list[str]:
    """Documents from the start of the user's text: enough for the tokens wanted."""
    from holdsup.engine.corpora.corpus import open_corpus
    from holdsup.engine.corpora.spec import CorpusConfig

    texts: list[str] = []
    room = BYTES_A_TOKEN * config.background_tokens
    for text in open_corpus(CorpusConfig(config.background)).texts() if config.background else ():
        texts.append(text[:room].replace(SPECIAL, " "))
        if (room := room - len(text)) <= 0:
            break
    return texts


def word_tokenizer(texts: Iterable[str], background: Iterable[str] = ()) -> Tokenizer:
    """Byte-level BPE in which each word of the texts, and each common one of the background, is one token.

    Any other word is spelt in bytes.
    """
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = [word for text in texts for word, _ in splitter.pre_tokenize_str(text)]
    common = Counter(word for text in background for word, _ in splitter.pre_tokenize_str(text)).most_common(
        BACKGROUND_WORDS
    )
    pieces = dict.fromkeys(
        [SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *words, *(word for word, _ in common)]
    )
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


class Sentences:
    """Each fact's statement, the tokenizer, and the rows of any background text."""

    def __init__(self, config: TrainingConfig, rng: np.random.Generator, more_words: Sequence[str] = ()) -> None:
        self.config = config
        self.relations, self.exposures = relations_and_exposures(config, rng)
        self.texts = [statement(relation, fact) for relation in self.relations for fact in relation.facts]
        self.owner = np.repeat(np.arange(len(self.relations)), [len(relation.facts) for relation in self.relations])
        background = read_background(config)
        self.tokenizer = word_tokenizer([*self.texts, *more_words], background)
        self.encoded = self.tokenizer.encode_batch(self.texts)
        self.ids = [encoding.ids for encoding in self.encoded]
        ids = [np.array([*encoding.ids, 0], np.uint32) for encoding in self.tokenizer.encode_batch(background)]
        stream = np.concatenate([np.empty(0, np.uint32), *ids])[: config.background_tokens]
        stream = np.pad(stream, (0, -len(stream) % (config.row_length - 1))).reshape(-1, config.row_length - 1)
        self.background = np.pad(stream[stream.any(1)], ((0, 0), (1, 0)))

    def shuffled(self, exposures: Sequence[int], rng: np.random.Generator) -> np.ndarray:
        """The numbers of the statements, each as often as its relation's exposure."""
        return rng.permutation(np.repeat(np.arange(len(self.texts)), np.array(exposures)[self.owner]))

    def by_relation(self, order: np.ndarray) -> list[np.ndarray]:
        return [group for r in range(len(self.relations)) if len(group := order[self.owner[order] == r])]

    def corpus(self, parts: list[np.ndarray], exposures: list[int], rng: np.random.Generator) -> TrainingCorpus:
        """Empty rows complete the last step, so that every exposure is exactly as asked."""
        rows = rng.permutation(np.concatenate([*parts, self.background]))
        return TrainingCorpus(
            self.relations,
            exposures,
            self.tokenizer,
            np.pad(rows, ((0, -len(rows) % self.config.rows_per_step), (0, 0))),
        )


def write_corpus(config: TrainingConfig) -> TrainingCorpus:
    rng = np.random.default_rng(config.seed)
    text = Sentences(config, rng)
    order = text.shuffled(text.exposures, rng)
    groups = text.by_relation(order) if config.layout == "blocked" else [order]
    return text.corpus([pack(text.ids, group, config.row_length) for group in groups], text.exposures, rng)
