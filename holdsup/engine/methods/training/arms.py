"""Corpora that differ only in how often one relation's subjects meet their objects.

Each statement that only a higher arm makes has two places, in different rows. That arm puts the statement in one and
filler in the other. A lower arm puts the subject alone in the first and the object alone in the second. All four are
as long as the statement, so every other sentence stays exactly where it is.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from holdsup.engine.methods.training.corpus import Sentences, TrainingCorpus, pack, require_size
from holdsup.engine.methods.training.spec import InterveneConfig

NEUTRAL = (" hm", " ahem", " erm", " umm")


def _only(
    ids: Sequence[int], offsets: Sequence[tuple[int, int]], span: tuple[int, int], neutral: list[int]
) -> list[int]:
    """The sentence with neutral words for all but the tokens in `span`, and the closing newline."""
    kept = (start < span[1] and end > span[0] for start, end in offsets[:-1])
    return [
        *(token if keep else neutral[i % len(neutral)] for i, (token, keep) in enumerate(zip(ids, kept, strict=False))),
        ids[-1],
    ]


def write_arms(config: InterveneConfig) -> tuple[int, dict[int, TrainingCorpus]]:
    """The number of the treated relation, which goes by the seed; and a corpus for each dose."""
    rng, doses = np.random.default_rng(config.seed), sorted(config.doses)
    text = Sentences(config, rng, NEUTRAL)
    treated = config.seed % len(text.relations)
    relation, facts = text.relations[treated], np.flatnonzero(text.owner == treated)
    require_size(len(facts) * 2 * doses[-1])
    neutral, lead = [text.tokenizer.encode(word).ids[0] for word in NEUTRAL], relation.template.index("{}")
    forms: dict[str, list[list[int]]] = {"statement": [], "subject": [], "object": [], "filler": []}
    for fact, number in zip(relation.facts, facts, strict=True):
        encoded, end = text.encoded[number], len(text.texts[number]) - 1
        forms["statement"].append(encoded.ids)
        for name, span in (
            ("subject", (lead, lead + len(fact.subject))),
            ("object", (end - len(fact.object), end)),
            ("filler", (0, 0)),
        ):
            forms[name].append(_only(encoded.ids, encoded.offsets, span, neutral))

    # A tier is the statements that one dose adds to the one below. Tiers never share a row, so that no lone
    # subject can sit beside a statement of its own object.
    places = [(0, "statement", "statement", doses[0])]
    for low, high in pairwise(doses):
        places += [(high, "statement", "subject", high - low), (high, "filler", "object", high - low)]
    pools = [
        np.repeat(len(text.texts) + len(facts) * i + np.arange(len(facts)), place[3]) for i, place in enumerate(places)
    ]
    others = text.shuffled([0 if r == treated else n for r, n in enumerate(text.exposures)], rng)
    if config.layout == "mixed":
        shares = np.cumsum([len(pool) for pool in pools])
        pools = [
            np.concatenate(pair)
            for pair in zip(pools, np.split(others, shares[:-1] * len(others) // shares[-1]), strict=True)
        ]
    else:
        pools += text.by_relation(others)
    pools, shuffling = [rng.permutation(pool) for pool in pools if len(pool)], rng.integers(2**32)

    arms = {}
    for dose in doses:
        sentences = text.ids + [
            ids for least, reached, otherwise, _ in places for ids in forms[reached if dose >= least else otherwise]
        ]
        rows = [pack(sentences, pool, config.row_length) for pool in pools]
        exposures = [dose if r == treated else n for r, n in enumerate(text.exposures)]
        arms[dose] = text.corpus(rows, exposures, np.random.default_rng(shuffling))
    return treated, arms
