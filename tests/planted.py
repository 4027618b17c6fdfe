"""LRE and count results with a planted answer."""

import numpy as np
import pandas as pd

from holdsup.engine import Result


def lre(facts, model="m", parameters=1000):
    """From one row a fact and step."""
    scores = ["causality", "hard_causality", "faithfulness", "accuracy"]
    relations = facts.groupby(["relation", "step", "type"], as_index=False).agg(
        facts=("subject", "size"), **{s: (s, "mean") for s in scores}
    )
    steps = sorted(set(facts.step))
    checkpoints = pd.DataFrame({"step": steps, "fingerprint": [f"{model}{s}" for s in steps], "parameters": parameters})
    tables = {
        "facts": facts.drop(columns=["pair", "own", "other"]),
        "relations": relations.assign(swap_causality=1.0),
        "checkpoints": checkpoints,
    }
    return Result({}, {"model": model, "protocol": "merullo"}, tables)


def counts(facts, run="m", tokens=1e6):
    sides = [
        facts[[side, "step", column]].set_axis(["term", "step", "mentions"], axis=1)
        for side, column in (("subject", "own"), ("object", "other"))
    ]
    tables = {
        "terms": pd.concat(sides).drop_duplicates(["term", "step"]),
        "pairs": facts[["relation", "subject", "object", "step"]].assign(units=facts.pair),
        "totals": pd.DataFrame({"step": sorted(set(facts.step)), "tokens": tokens}),
    }
    return Result({}, {"corpus": "c", "unit": "sequence", "run": run}, tables)


def facts(ln_count, causality, accuracy=None, each=1, rng=None):
    """From arrays [relations, steps]. With `each` above 1, the facts of a relation scatter about its values."""
    rng = rng or np.random.default_rng(0)
    relation, step, fact = (index.ravel() for index in np.indices((*ln_count.shape, each)))
    noise = lambda size: rng.normal(0, size, len(fact))  # noqa: E731
    accuracy = rng.random(ln_count.shape) if accuracy is None else accuracy
    x = ln_count[relation, step] + noise(0.3 * (each > 1))
    y = causality[relation, step] + noise(0.03 * (each > 1))
    names = [f"{r}.{f}" for r, f in zip(relation, fact, strict=True)]
    return pd.DataFrame(
        {
            "relation": [f"r{r:02d}" for r in relation],
            "step": 100 * (step + 1),
            "type": "factual",
            "subject": [f"s{n}" for n in names],
            "object": [f"o{n}" for n in names],
            "causality": y,
            "hard_causality": y,
            "accuracy": accuracy[relation, step],
            "faithfulness": rng.random(len(fact)),
            "lm_logprob": noise(1),
            "faith_logprob": noise(1),
            "pair": np.exp(x),
            "own": np.exp(x + 3 + noise(1)),
            "other": np.exp(x + 3 + noise(0.5)),
        }
    )
