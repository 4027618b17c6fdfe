"""Is an attribute (having this object) a direction in the subject's state, and does that go with its count?"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers
from scipy.stats import rankdata
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from holdsup.engine import plots
from holdsup.engine.analysis.joining import NO_STEP, Scored, join
from holdsup.engine.analysis.statistics import Resampled
from holdsup.engine.attributes.spec import ProbeConfig
from holdsup.engine.models.checkpoints import find_checkpoints
from holdsup.engine.models.loading import device_name, identify, load_checkpoint
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import states
from holdsup.engine.relations import Relation, cleaning_report, load_relations
from holdsup.engine.sampling import estimate, generator, weights_with_sample
from holdsup.engine.spec import Figure, Result
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.progress import progress

MIN_SUBJECTS = 10  # with the attribute, and without it
MIN_SHARED = 20  # subjects that two relations need in common to be correlated
MIN_RELATIONS = 4
OUTER_FOLDS, INNER_FOLDS = 5, 4


def attributes(relation: Relation) -> pd.DataFrame:
    """[subjects, objects]: who has which, for the objects that can be probed."""
    facts = pd.DataFrame(relation.facts)
    has = pd.crosstab(facts.subject, facts.object) > 0
    return has.loc[:, (has.sum() >= MIN_SUBJECTS) & ((~has).sum() >= MIN_SUBJECTS)]


def _folds(labels: np.ndarray, n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Dealt out object by object, so that each fold has its share of each."""
    fold = np.empty(len(labels), int)
    fold[np.lexsort((rng.random(len(labels)), labels.argmax(1) * labels.any(1)))] = np.arange(len(labels)) % n
    return (fold == k for k in range(n))


def _wins(x: np.ndarray, labels: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """[layers, attributes]: held-out pairs of a positive and a negative that the probe puts in the right order.

    Pairs are only formed within a fold. Pooling folds would push a useless probe's AUC below a half.
    """
    wins, truth = [], labels[held_out]
    for layer in x:
        scaler = StandardScaler().fit(layer[~held_out])
        probe = Ridge(alpha=layer.shape[1]).fit(scaler.transform(layer[~held_out]), labels[~held_out].astype(float))
        ranks = rankdata(probe.predict(scaler.transform(layer[held_out])).reshape(truth.shape), axis=0)
        wins.append((ranks * truth).sum(0) - truth.sum(0) * (truth.sum(0) + 1) / 2)
    return np.array(wins)


def held_out_auc(x: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For states [layers, subjects, width] and labels [subjects, attributes]: each AUC, and its usual layer."""
    wins, pairs, chosen = np.zeros(labels.shape[1]), np.zeros(labels.shape[1]), []
    for test in _folds(labels, OUTER_FOLDS, rng):
        inner = [_wins(x[:, ~test], labels[~test], held_out) for held_out in _folds(labels[~test], INNER_FOLDS, rng)]
        chosen.append(np.sum(inner, 0).argmax(0))
        wins += _wins(x, labels, test)[chosen[-1], np.arange(labels.shape[1])]
        pairs += labels[test].sum(0) * (~labels[test]).sum(0)
    return wins / pairs, np.array([np.bincount(layers).argmax() for layers in np.transpose(chosen)])


def _bare_states(model: Model, relation: Relation, subjects: Sequence[str]) -> np.ndarray:
    prompts = Prompter(model, Relation(relation.name, "{}", relation.facts)).prompts([], subjects)
    return states(model, prompts, range(-1, len(model.blocks)))[0].double().cpu().numpy()


def greatest_correlations(labels: dict[str, pd.DataFrame]) -> dict[tuple[str, str], float]:
    """By relation and object: the largest absolute phi with an attribute of another relation, over shared subjects."""
    found: dict[tuple[str, str], float] = {}
    for (name, own), (_, other) in permutations(labels.items(), 2):
        if len(shared := own.index.intersection(other.index)) >= MIN_SHARED:
            a, b = (
                ((table := each.loc[shared].astype(float)) - table.mean()) / table.std(ddof=0) for each in (own, other)
            )
            for object_, phi in (a.fillna(0).T @ b.fillna(0) / len(shared)).abs().max(axis=1).items():
                found[name, object_] = max(min(phi, 1), found.get((name, object_), 0))
    return found


def run_probe(config: ProbeConfig, work: Path | None = None) -> Result:
    given = load_relations(*config.relations)
    labels = {relation.name: has for relation in given if (has := attributes(relation)).size}
    relations = [relation for relation in given if relation.name in labels]
    if not relations:
        raise HoldsupError(
            f"no object has {MIN_SUBJECTS} subjects, and {MIN_SUBJECTS} without it", "Use relations with fewer objects."
        )
    checkpoint = find_checkpoints(config.model, config.revision)[-1]
    facets = {
        "model": checkpoint.model,
        "revision": checkpoint.revision,
        "model_fingerprint": identify(checkpoint).fingerprint,
    }
    notes = cleaning_report(given) + [f"'{r.name}' has no attribute to probe." for r in given if r.name not in labels]
    counts: dict[tuple[str, str], float] = {}
    if config.counts:
        step = NO_STEP if checkpoint.step is None else checkpoint.step
        facts = pd.DataFrame(
            [(step, r.name, *fact) for r in relations for fact in r.facts],
            columns=["step", "relation", "subject", "object"],
        )
        sizes = facts.groupby(["step", "relation"], as_index=False).agg(facts=("subject", "size"))
        joined = join(Scored(checkpoint.model, "", sizes, facts, pd.DataFrame({"step": [step]})), config.counts)
        counts = joined.counts.groupby(["relation", "object"]).pair_count.sum().to_dict()
        facets, notes = facets | joined.facets, joined.notes + notes

    model = load_checkpoint(checkpoint, config.device, config.dtype)
    trained = {r.name: _bare_states(model, r, list(labels[r.name].index)) for r in relations}
    shape, tokenizer, device, dtype = model.module.config, model.tokenizer, model.device, model.dtype
    del model
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        untrained = Model(
            transformers.AutoModelForCausalLM.from_config(shape, dtype=dtype).to(device),
            tokenizer,
            "the untrained model",
        )
    parts, correlations = [], greatest_correlations(labels)
    with progress("probe", len(relations)) as advance:
        for relation in relations:
            has, rng = labels[relation.name], generator(config.seed, 0, relation.name, "probe")
            auc, layers = held_out_auc(trained[relation.name], has.to_numpy(), rng)
            parts.append(
                pd.DataFrame(
                    {
                        "relation": relation.name,
                        "object": has.columns,
                        "subjects": has.sum().to_numpy(),
                        "layer": [str(layer - 1) if layer else "emb" for layer in layers],
                        "auc": auc,
                        "auc_shuffled": held_out_auc(trained[relation.name], rng.permutation(has.to_numpy()), rng)[0],
                        "auc_untrained": held_out_auc(
                            _bare_states(untrained, relation, list(has.index)), has.to_numpy(), rng
                        )[0],
                        "count": [counts.get((relation.name, name), np.nan) for name in has],
                        "correlation": [correlations.get((relation.name, name), np.nan) for name in has],
                    }
                )
            )
            advance(1)
    table = pd.concat(parts, ignore_index=True)
    if 2 * (perfect := int((table.auc > 0.99).sum())) > len(table):
        notes.append(
            f"{perfect} of {len(table)} probes are all but perfect, so the correlations rest on the few others."
        )
    return Result(
        summarise(table, config.seed),
        facets,
        {"attributes": table},
        {"probes": _draw(table)},
        notes,
        device_name(device),
    )


def summarise(table: pd.DataFrame, seed: int) -> dict[str, Metric]:
    """A relation's attributes share their noise, so intervals resample relations, and need four of them."""

    def resampled(rows: pd.DataFrame) -> Resampled:
        group, names = pd.factorize(rows.relation)
        weights = weights_with_sample(len(names), seed)
        return Resampled(weights if len(names) >= MIN_RELATIONS else weights[:1], group, group * 0)

    table = table.assign(
        auc_gain=table.auc - table.auc_untrained, ln_count=np.log(table["count"].where(table["count"] > 0))
    )
    metrics, each = {"attributes": Metric.of(len(table))}, resampled(table)
    for name in ("auc", "auc_shuffled", "auc_untrained", "auc_gain"):
        metrics[name] = estimate(each.mean(table[name].to_numpy(), np.ones(len(table), bool)), len(table))
    for name, columns, needs in (
        ("r_count", ["ln_count"], "a count above 0 (give --counts)"),
        ("r_correlation", ["correlation"], "subjects in common with another"),
        ("r_correlation_partial", ["correlation", "ln_count"], "both a count and subjects in common with another"),
    ):
        rows = table.dropna(subset=columns)
        metrics[name] = Metric(None, n=len(rows), reason=f"fewer than {MIN_RELATIONS} relations have {needs}")
        if rows.relation.nunique() >= MIN_RELATIONS:
            x, *controls = rows[columns].to_numpy(float).T
            metrics[name] = estimate(
                resampled(rows).pearson(rows.auc.to_numpy(), x, tuple(controls)), len(rows), "a variable does not vary"
            )
    return metrics


def _draw(table: pd.DataFrame) -> Figure:
    table = table.assign(count=table["count"].where(table["count"] > 0))
    across = [name for name in ("count", "correlation") if table[name].notna().any()] or ["subjects"]
    labels = {
        "count": "the attribute's count",
        "correlation": "greatest correlation with another attribute",
        "subjects": "subjects that have it",
    }
    with plots.canvas(1.4 + 3.1 * len(across), 3.3, len(across), sharey=True) as (figure, panels):
        for axes, name in zip(panels, across, strict=True):
            axes.axhline(0.5, color="#555555", linewidth=0.8, linestyle=":")
            for score, label, style in (
                ("auc_untrained", "untrained", {"marker": "x", "color": "#999999"}),
                ("auc", "trained", {"marker": "o"}),
            ):
                axes.plot(
                    table[name],
                    table[score],
                    linestyle="",
                    markersize=4,
                    label=label if axes is panels[0] else None,
                    **style,
                )
            axes.set(xlabel=labels[name], ylim=(0, 1.03))
            if name == "count":
                plots.log_axis(axes)
        panels[0].set_ylabel("held-out AUC")
        figure.legend(loc="outside upper center", ncols=2)
        return plots.finish(figure, "Each point is an attribute: whether a subject has one particular object.")
