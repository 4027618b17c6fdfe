"""`regress` beside a plain scikit-learn loop, and `correlate`, on planted data of the paper's size."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.timing import row, timed
from holdsup.engine import CorrelateConfig, RegressConfig, run_correlate, run_regress
from holdsup.engine.methods.analysis.folds import LM_FEATURES, LRE_FEATURES, SEEDS, trainable
from tests import planted

RELATIONS, SAMPLED = 24, 6


def planted_facts(relations, steps, each):
    """Scores that follow the counts. As in a real sweep, a fact's are 0 or 1, or fifths."""
    rng = np.random.default_rng(0)
    x = rng.uniform(2, 11, (relations, steps))
    facts = planted.facts(x, x / 11 + rng.normal(0, 0.1, x.shape), each=each)
    chance = np.clip(facts.causality, 0, 1)
    for name, draws in {"causality": 1, "hard_causality": 1, "faithfulness": 1, "accuracy": 5}.items():
        facts[name] = rng.binomial(draws, chance) / draws
    return facts.assign(faith_logprob=facts.faith_logprob + 4 * chance)


def run(args, folder):
    facts = planted_facts(RELATIONS, 8, 334)
    config = CorrelateConfig((planted.lre(facts),), (planted.counts(facts),))
    row("correlate, 24 relations at 8 checkpoints", timed(lambda: run_correlate(config), 3)[0])

    facts = facts[facts.step == facts.step.max()]
    run_regress(
        RegressConfig((planted.lre(small := facts[::100]),), (planted.counts(small),))
    )  # load the compiled code
    seconds, result = timed(lambda: run_regress(RegressConfig((planted.lre(facts),), (planted.counts(facts),))))
    names = sorted(set(facts.relation))[:SAMPLED]

    def plain():
        errors = {}
        for name in names:
            test = facts[facts.relation == name]
            train = facts[trainable(facts, test)]
            for columns in (LRE_FEATURES, LM_FEATURES):
                forest = RandomForestRegressor(n_jobs=-1, random_state=0).fit(train[columns], np.log(train.other))
                errors.setdefault(name, abs(forest.predict(test[columns]) - np.log(test.other)).mean())
        return np.mean(list(errors.values()))

    sampled, error = timed(plain)
    peer = sampled * RELATIONS / SAMPLED * SEEDS * 2
    ours = result.tables["relations"].query("target == 'object_count' and relation in @names").mae.mean()
    row(f"scikit-learn on all cores, scaled from {SAMPLED} of 192 folds", peer, note=f"no importances; mae {error:.3f}")
    row(f"regress, {len(facts):,} facts", seconds, peer, f"with importances; mae {ours:.3f} on the same folds")
