"""`regress` beside a plain scikit-learn loop, `correlate` and `predict`, on planted data."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.timing import HOLDSUP, command, pair, row, timed
from holdsup.engine import CorrelateConfig, RegressConfig, run_correlate, run_regress
from holdsup.engine.methods.analysis.features import LM_FEATURES, LRE_FEATURES
from holdsup.engine.methods.analysis.folds import REPEATS, is_safe_to_train_on
from holdsup.engine.methods.analysis.spec import TARGET_PREFIXES
from holdsup.records import Record
from tests import planted

RELATIONS = 24
CHECKPOINTS = 8
FACTS_PER_RELATION = 334
ALL_FOLDS = RELATIONS * REPEATS * len(TARGET_PREFIXES)
PEER_FOLDS = 6  # scikit-learn runs only these, and its time is scaled up


def planted_facts(relations, steps, facts_per_relation):
    """Return facts whose scores follow their counts. As in a real sweep, a score is 0 or 1, or a number of fifths."""
    rng = np.random.default_rng(0)
    ln_count = rng.uniform(2, 11, (relations, steps))
    causality = ln_count / 11 + rng.normal(0, 0.1, ln_count.shape)
    facts = planted.facts(ln_count, causality, facts_per_relation=facts_per_relation)
    chance = np.clip(facts.causality, 0, 1)
    for score, draws in {"causality": 1, "hard_causality": 1, "faithfulness": 1, "accuracy": 5}.items():
        facts[score] = rng.binomial(draws, chance) / draws
    return facts.assign(faith_logprob=facts.faith_logprob + 4 * chance)


def regress(facts):
    """Run `regress` on planted facts."""
    return run_regress(RegressConfig(lre=planted.lre(facts), counts=planted.counts(facts)))


def regress_with_scikit_learn(facts, held_out_relations):
    """Fit both forests for each held-out relation, and return the mean absolute error from the LRE features."""

    def error(train, test, features):
        forest = RandomForestRegressor(n_jobs=-1, random_state=0).fit(train[features], np.log(train.true_object))
        return abs(forest.predict(test[features]) - np.log(test.true_object)).mean()

    errors = []
    for relation in held_out_relations:
        test = facts[facts.relation == relation]
        train = facts[is_safe_to_train_on(facts, test)]
        errors.append(error(train, test, LRE_FEATURES))
        error(train, test, LM_FEATURES)  # only for its time
    return np.mean(errors)


def time_predict(folder, facts_per_relation):
    """Time `predict` as a command and as a call.

    Its work depends only on the regression's table `features`. So the regression is run on a few of the facts, and
    is then given the features of all.
    """
    facts = planted_facts(RELATIONS, 1, facts_per_relation)
    lre = planted.lre(facts)
    regression = regress(facts[:: facts_per_relation // 10])
    features = facts.assign(
        pair_count=facts.true_pair, subject_count=facts.true_subject, object_count=facts.true_object, tokens=1e6
    )
    regression.tables["features"] = features[regression.tables["features"].columns]

    record = Record.init(folder / "predict")
    ids = [
        record.add_evidence(kind, result.metrics, facets=result.facets, tables=result.tables).id
        for kind, result in {"lre": lre, "regression": regression}.items()
    ]
    cost = command([*HOLDSUP, "predict", ids[0], "--regression", ids[1]], record.root)
    pair(f"predict, {len(facts):,} facts", cost, record.entry("kind:prediction").provenance["duration"])


def run(args, folder):
    """Print the timings. `--only predict` and `--only regress` time just that, on ten times the paper's facts."""
    if not args.only:
        time_at_the_papers_size()
    if not args.only or "predict" in args.only:
        time_predict(folder, 10 * FACTS_PER_RELATION)
    if args.only and "regress" in args.only:
        facts = planted_facts(RELATIONS, 1, 10 * FACTS_PER_RELATION)
        row(f"regress, {len(facts):,} facts", timed(lambda: regress(facts))[0])


def time_at_the_papers_size():
    """Time `correlate`, and `regress` beside scikit-learn."""
    facts = planted_facts(RELATIONS, CHECKPOINTS, FACTS_PER_RELATION)
    config = CorrelateConfig(lre=planted.lre(facts), counts=planted.counts(facts))
    seconds, _ = timed(lambda: run_correlate(config), 3)
    row(f"correlate, {RELATIONS} relations at {CHECKPOINTS} checkpoints", seconds)

    facts = facts[facts.step == facts.step.max()]
    regress(facts[::100])  # loads the compiled code
    seconds, result = timed(lambda: regress(facts))
    sampled = sorted(set(facts.relation))[:PEER_FOLDS]
    object_scores = result.tables["relations"].query("target == 'object_count'")
    our_error = object_scores.mae[object_scores.relation.isin(sampled)].mean()

    sampled_seconds, peer_error = timed(lambda: regress_with_scikit_learn(facts, sampled))
    peer_seconds = sampled_seconds * ALL_FOLDS / PEER_FOLDS
    peer_title = f"scikit-learn on all cores, scaled from {PEER_FOLDS} of {ALL_FOLDS} folds"
    row(peer_title, peer_seconds, note=f"no importances; mae {peer_error:.3f}")
    our_note = f"with importances; mae {our_error:.3f} on the same folds"
    row(f"regress, {len(facts):,} facts", seconds, peer_seconds, note=our_note)
