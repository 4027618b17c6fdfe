"""The arms of an intervention: corpora that differ only in how often one relation's subjects meet their objects.

Each statement that only a higher arm makes has two slots, in different rows. That arm puts the statement in one and
filler in the other. A lower arm puts the subject alone in the first and the object alone in the second. All four are
as long as the statement, so every other sentence stays exactly where it is.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Encoding

from holdsup.engine.methods.training.corpus import CorpusBuilder, TrainingCorpus, require_within_size_limit
from holdsup.engine.methods.training.spec import InterveneConfig
from holdsup.engine.methods.training.tokens import pack_sentences

NEUTRAL_WORDS = (" hm", " ahem", " erm", " umm")
Sentence = list[int]  # its token ids


class Arms(NamedTuple):
    """The corpora of one seed of an intervention."""

    treated: int  # the number of the treated relation
    corpora: dict[int, TrainingCorpus]  # by dose


class _SentenceForms(NamedTuple):
    """The four sentences that can fill a slot. Each list has one for every treated fact."""

    statement: list[Sentence]
    subject_alone: list[Sentence]
    object_alone: list[Sentence]
    filler: list[Sentence]


class _SlotGroup(NamedTuple):
    """Slots that are all filled by one rule. Each list has a sentence for every treated fact."""

    slots_per_fact: int
    min_dose: int
    if_reached: list[Sentence]  # what an arm with at least `min_dose` puts there
    otherwise: list[Sentence]


def build_arms(config: InterveneConfig) -> Arms:
    """Build a corpus for each dose. The seed decides which relation is treated."""
    rng = np.random.default_rng(config.seed)
    doses = sorted(config.doses)
    builder = CorpusBuilder(config, rng, extra_words=NEUTRAL_WORDS)
    treated = config.seed % len(builder.relations)
    require_within_size_limit(len(builder.relations[treated].facts) * 2 * doses[-1])  # two slots for a statement

    slot_groups = _slot_groups(_sentence_forms(builder, treated), doses)
    pools = _sentence_pools(builder, treated, slot_groups, config.layout, rng)
    row_order_seed = rng.integers(2**32)  # the same for every arm

    corpora = {}
    for dose in doses:
        sentences = list(builder.statement_ids)
        for group in slot_groups:
            sentences += group.if_reached if dose >= group.min_dose else group.otherwise
        packed_pools = [pack_sentences(sentences, pool, config.row_length) for pool in pools]
        exposures = _exposures_with_dose(builder, treated, dose)
        corpora[dose] = builder.assemble(packed_pools, exposures, np.random.default_rng(row_order_seed))
    return Arms(treated, corpora)


def _exposures_with_dose(builder: CorpusBuilder, treated: int, dose: int) -> list[int]:
    exposures = list(builder.exposures)
    exposures[treated] = dose
    return exposures


def _sentence_forms(builder: CorpusBuilder, treated: int) -> _SentenceForms:
    relation = builder.relations[treated]
    statement_numbers = np.flatnonzero(builder.statement_relation == treated)
    neutral_ids = [builder.tokenizer.encode(word).ids[0] for word in NEUTRAL_WORDS]
    subject_start = relation.template.index("{}")
    forms = _SentenceForms(statement=[], subject_alone=[], object_alone=[], filler=[])
    for fact, number in zip(relation.facts, statement_numbers, strict=True):
        encoding = builder.encodings[number]
        object_end = len(builder.statements[number]) - len("\n")
        subject_span = range(subject_start, subject_start + len(fact.subject))
        object_span = range(object_end - len(fact.object), object_end)
        forms.statement.append(encoding.ids)
        forms.subject_alone.append(_neutralise(encoding, neutral_ids, keep=subject_span))
        forms.object_alone.append(_neutralise(encoding, neutral_ids, keep=object_span))
        forms.filler.append(_neutralise(encoding, neutral_ids, keep=range(0)))
    return forms


def _neutralise(statement: Encoding, neutral_ids: list[int], keep: range) -> Sentence:
    """Put neutral words in place of a statement's tokens, except its newline and those with characters in `keep`."""
    sentence = list(statement.ids)
    for position, (start, end) in enumerate(statement.offsets[:-1]):
        is_kept = start < keep.stop and end > keep.start
        if not is_kept:
            sentence[position] = neutral_ids[position % len(neutral_ids)]
    return sentence


def _slot_groups(forms: _SentenceForms, doses: list[int]) -> list[_SlotGroup]:
    """Make one group for the statements that every arm has, and two for those that each dose adds to the one below."""
    groups = [_SlotGroup(slots_per_fact=doses[0], min_dose=0, if_reached=forms.statement, otherwise=forms.statement)]
    for lower_dose, dose in pairwise(doses):
        added = dose - lower_dose
        groups.append(_SlotGroup(added, min_dose=dose, if_reached=forms.statement, otherwise=forms.subject_alone))
        groups.append(_SlotGroup(added, min_dose=dose, if_reached=forms.filler, otherwise=forms.object_alone))
    return groups


def _sentence_pools(
    builder: CorpusBuilder, treated: int, slot_groups: list[_SlotGroup], layout: str, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return shuffled pools of sentence numbers, which every arm shares. Each pool is packed into rows of its own.

    The builder's statements are numbered first, and then the sentences of each slot group in turn. Slot groups never
    share a pool, so that no lone subject can sit beside a statement of its own object.
    """
    fact_count = len(builder.relations[treated].facts)
    pools = []
    for group_number, group in enumerate(slot_groups):
        first_sentence = len(builder.statements) + fact_count * group_number
        pools.append(np.repeat(first_sentence + np.arange(fact_count), group.slots_per_fact))

    untreated = builder.shuffle_statements(_exposures_with_dose(builder, treated, dose=0), rng)
    if layout == "mixed":
        pools = _share_out(untreated, pools)
    else:
        pools += builder.split_by_relation(untreated)
    return [rng.permutation(pool) for pool in pools if len(pool) > 0]


def _share_out(sentences: np.ndarray, pools: list[np.ndarray]) -> list[np.ndarray]:
    """Return the pools with the sentences added to them, in proportion to their sizes."""
    running_sizes = np.cumsum([len(pool) for pool in pools])
    cuts = running_sizes[:-1] * len(sentences) // running_sizes[-1]
    shares = np.split(sentences, cuts)
    return [np.concatenate([pool, share]) for pool, share in zip(pools, shares, strict=True)]
