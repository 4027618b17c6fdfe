"""LRE and count results with a planted answer. `facts` makes the data, and `lre` and `counts` present it as results."""

import numpy as np
import pandas as pd

from holdsup.engine import Result

SCORES = ["causality", "hard_causality", "faithfulness", "accuracy"]
FLOORS = [f"{score}_{edit}_edit" for score in ("causality", "hard_causality") for edit in ("no", "random")]
# The true counts. They are named unlike the engine's own columns, so that a test can merge the two.
COUNTS = ["true_pair", "true_subject", "true_object"]


def lre(facts, model="m", parameters=1000):
    """Return the LRE result of a model with these scores."""
    mean_scores = {score: (score, "mean") for score in SCORES}
    relations = facts.groupby(["relation", "step", "type"], as_index=False).agg(
        facts=("subject", "size"), **mean_scores
    )
    steps = sorted(set(facts.step))
    fingerprints = [f"{model}{step}" for step in steps]
    tables = {
        "facts": facts.drop(columns=COUNTS),
        "relations": relations.assign(swap_causality=1.0, **dict.fromkeys(FLOORS, 0.0)),
        "checkpoints": pd.DataFrame({"step": steps, "fingerprint": fingerprints, "parameters": parameters}),
    }
    return Result(metrics={}, facets={"model": model, "protocol": "merullo"}, tables=tables)


def counts(facts, run="m", tokens=1e6):
    """Return the count result of a training run with these counts."""
    term_columns = ["term", "step", "mentions"]
    subjects = facts[["subject", "step", "true_subject"]].set_axis(term_columns, axis=1)
    objects = facts[["object", "step", "true_object"]].set_axis(term_columns, axis=1)
    tables = {
        "terms": pd.concat([subjects, objects]).drop_duplicates(["term", "step"]),
        "pairs": facts[["relation", "subject", "object", "step"]].assign(units=facts.true_pair),
        "totals": pd.DataFrame({"step": sorted(set(facts.step)), "tokens": tokens}),
    }
    return Result(metrics={}, facets={"corpus": "c", "unit": "sequence", "run": run}, tables=tables)


def facts(ln_count, causality, accuracy=None, facts_per_relation=1, rng=None):
    """Return a row of scores and counts for each fact and step, given arrays [relations, steps].

    Where a relation has several facts, they scatter about its values. Accuracy is random by default.
    """
    if rng is None:
        rng = np.random.default_rng(0)
    if accuracy is None:
        accuracy = rng.random(ln_count.shape)
    relation, step, fact = np.indices((*ln_count.shape, facts_per_relation)).reshape(3, -1)

    def noise(deviation):
        return rng.normal(0, deviation, len(fact))

    scatter = 1 if facts_per_relation > 1 else 0
    fact_ln_count = ln_count[relation, step] + noise(0.3 * scatter)
    fact_causality = causality[relation, step] + noise(0.03 * scatter)
    names = [f"{relation_number}.{number}" for relation_number, number in zip(relation, fact, strict=True)]
    return pd.DataFrame(
        {
            "relation": [f"r{number:02d}" for number in relation],
            "step": 100 * (step + 1),
            "type": "factual",
            "subject": [f"s{name}" for name in names],
            "object": [f"o{name}" for name in names],
            "causality": fact_causality,
            "hard_causality": fact_causality,
            "accuracy": accuracy[relation, step],
            "faithfulness": rng.random(len(fact)),
            "lm_logprob": noise(1),
            "faith_logprob": noise(1),
            "true_pair": np.exp(fact_ln_count),
            "true_subject": np.exp(fact_ln_count + 3 + noise(1)),
            "true_object": np.exp(fact_ln_count + 3 + noise(0.5)),
        }
    )
