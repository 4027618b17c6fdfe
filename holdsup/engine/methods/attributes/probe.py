"""The method `probe`: is an attribute a direction in the subject's state, and does that go with its count?

An attribute is having one particular object in one relation.
"""

from collections.abc import Callable, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers

from holdsup.engine import intervals
from holdsup.engine.methods.analysis.estimates import MIN_RELATIONS, leave_one_relation_out
from holdsup.engine.methods.analysis.joining import FACT_COLUMNS, NO_STEP, JoinedCounts, ModelScores, join_counts
from holdsup.engine.methods.attributes import figures
from holdsup.engine.methods.attributes.ridge import held_out_auc
from holdsup.engine.methods.attributes.spec import ProbeConfig
from holdsup.engine.models.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.models.loading import device_name, identify_weights, load_checkpoint
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import read_states
from holdsup.engine.relations import Relation, cleaning_report, load_relations
from holdsup.engine.sampling import random_stream
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.progress import progress
from holdsup.results import Result

MIN_SUBJECTS = 10  # with the attribute, and without it
MIN_SHARED_SUBJECTS = 20  # that two relations need in common to be correlated
NEARLY_PERFECT_AUC = 0.99
LEAST_LIKELY_AUC = 0.3  # a probe that finds nothing scatters about 0.5
FITS_PER_RELATION = 3  # the probes, and their two controls

Attribute = tuple[str, str]  # the relation's name, and the object
Labels = dict[str, pd.DataFrame]  # by the relation's name, what `attributes` gives for it


def run_probe(config: ProbeConfig, work: Path | None = None) -> Result:
    """Probe for every attribute that has enough subjects, and relate the AUCs to counts and to correlations."""
    all_relations = load_relations(*config.relations)
    labels = _labels_to_probe(all_relations)
    relations = [relation for relation in all_relations if relation.name in labels]
    notes = cleaning_report(all_relations)
    for relation in all_relations:
        if relation.name not in labels:
            notes.append(f"'{relation.name}' has no attribute to probe.")

    checkpoint = find_checkpoints(config.model, config.revision)[-1]
    fingerprint = identify_weights(checkpoint).fingerprint
    facets = {"model": checkpoint.model, "revision": checkpoint.revision, "model_fingerprint": fingerprint}
    counts: dict[Attribute, float] = {}
    if config.counts:
        joined = _join_counts(checkpoint, relations, config.counts)
        pair_counts = joined.counts.groupby(["relation", "object"]).pair_count
        counts = pair_counts.agg(lambda part: part.sum(skipna=False)).to_dict()  # an unknown part is not 0
        facets |= joined.facets
        notes = joined.notes + notes

    table, device = _probe_relations(checkpoint, relations, labels, config)
    correlations = greatest_correlations(labels)
    probed = list(zip(table.relation, table.object, strict=True))
    table["count"] = [counts.get(attribute, np.nan) for attribute in probed]
    table["correlation"] = [correlations.get(attribute, np.nan) for attribute in probed]

    perfect = int((table.auc > NEARLY_PERFECT_AUC).sum())
    if perfect > len(table) / 2:
        notes.append(
            f"{perfect} of {len(table)} probes are all but perfect, so the correlations rest on the few others."
        )
    return Result(
        metrics=summarise(table),
        facets=facets,
        tables={"attributes": table},
        figures={"probes": figures.draw_probes(table)},
        notes=notes,
        device=device_name(device),
    )


def attribute_labels(relation: Relation) -> pd.DataFrame:
    """Return a table [subjects, objects] of which subject has which object, for the objects that can be probed."""
    facts = pd.DataFrame(relation.facts)
    has_object = pd.crosstab(facts.subject, facts.object) > 0
    enough_with = has_object.sum() >= MIN_SUBJECTS
    enough_without = (~has_object).sum() >= MIN_SUBJECTS
    return has_object.loc[:, enough_with & enough_without]


def _labels_to_probe(relations: list[Relation]) -> Labels:
    """Return the labels of each relation that has an attribute to probe. Raise if none has."""
    labels = {}
    for relation in relations:
        relation_labels = attribute_labels(relation)
        if not relation_labels.empty:
            labels[relation.name] = relation_labels
    if not labels:
        cause = f"no object has {MIN_SUBJECTS} subjects, and {MIN_SUBJECTS} without it"
        raise HoldsupError(cause, "Use relations with fewer objects.")
    return labels


def greatest_correlations(labels: Labels) -> dict[Attribute, float]:
    """Find each attribute's largest absolute correlation with one of another relation, over their shared subjects."""
    greatest: dict[Attribute, float] = {}
    for name, other_name in permutations(labels, 2):
        shared = labels[name].index.intersection(labels[other_name].index)
        if len(shared) < MIN_SHARED_SUBJECTS:
            continue
        own = _standardise(labels[name].loc[shared])
        other = _standardise(labels[other_name].loc[shared])
        correlations = own.T @ other / len(shared)  # [own objects, other objects]
        for object_, correlation in correlations.abs().max(axis=1).items():
            capped = min(correlation, 1)  # rounding can take it just past 1
            greatest[name, object_] = max(capped, greatest.get((name, object_), 0))
    return greatest


def _standardise(labels: pd.DataFrame) -> pd.DataFrame:
    """Give each column a mean of 0 and a variance of 1. A constant column becomes 0."""
    values = labels.astype(float)
    return ((values - values.mean()) / values.std(ddof=0)).fillna(0)


def _join_counts(checkpoint: Checkpoint, relations: list[Relation], count: Result) -> JoinedCounts:
    """Look up the counts of the relations' facts. The join takes LRE tables, so these are given that shape."""
    step = NO_STEP if checkpoint.step is None else checkpoint.step
    rows = [(step, relation.name, fact.subject, fact.object) for relation in relations for fact in relation.facts]
    facts = pd.DataFrame(rows, columns=["step", *FACT_COLUMNS])
    sizes = facts.groupby(["step", "relation"], as_index=False).agg(facts=("subject", "size"))
    checkpoints = pd.DataFrame({"step": [step]})
    model = ModelScores(name=checkpoint.model, protocol="", relations=sizes, facts=facts, checkpoints=checkpoints)
    return join_counts(model, count)


def _probe_relations(
    checkpoint: Checkpoint, relations: list[Relation], labels: Labels, config: ProbeConfig
) -> tuple[pd.DataFrame, torch.device]:
    """Return a row for each attribute, with its AUC and its controls, and the device that the models ran on."""
    model = load_checkpoint(checkpoint, config.device, config.dtype)
    trained_states = {}
    for relation in relations:
        trained_states[relation.name] = _subject_states(model, relation, list(labels[relation.name].index))
    architecture = model.module.config
    tokenizer = model.tokenizer
    device = model.device
    dtype = model.dtype
    del model  # so that the two models need not fit in memory together

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        module = transformers.AutoModelForCausalLM.from_config(architecture, dtype=dtype, trust_remote_code=False)
    untrained = Model(module.to(device), tokenizer, "the untrained model")
    tables = []
    with progress("probe", FITS_PER_RELATION * len(relations)) as advance:
        for relation in relations:
            table = _probe_relation(
                relation, labels[relation.name], trained_states.pop(relation.name), untrained, config.seed, advance
            )
            tables.append(table)
    return pd.concat(tables, ignore_index=True), device


def _subject_states(model: Model, relation: Relation, subjects: Sequence[str]) -> torch.Tensor:
    """Return the states [layers, subjects, width] of subjects that stand alone in their prompts, embedding first."""
    without_template = Relation(name=relation.name, template="{}", facts=relation.facts)
    prompts = Prompter(model, without_template).prompts([], subjects)
    layers = range(-1, len(model.blocks))  # -1 is the embedding
    subject_states, _final_states = read_states(model, prompts, layers)
    return subject_states.cpu()


def _probe_relation(
    relation: Relation,
    has_object: pd.DataFrame,
    trained_states: torch.Tensor,
    untrained: Model,
    seed: int,
    advance: Callable[[float], None],
) -> pd.DataFrame:
    """Probe for one relation's attributes: in the trained model, with shuffled labels, and in the untrained model."""
    labels = has_object.to_numpy()
    rng = random_stream(seed, trial=0, relation=relation.name, purpose="probe")
    untrained_states = _subject_states(untrained, relation, list(has_object.index)).to(untrained.device)
    trained_states = trained_states.to(untrained.device)

    scores = held_out_auc(trained_states, labels, rng, advance)
    shuffled_scores = held_out_auc(trained_states, rng.permutation(labels), rng, advance)
    untrained_scores = held_out_auc(untrained_states, labels, rng, advance)
    return pd.DataFrame(
        {
            "relation": relation.name,
            "object": has_object.columns,
            "subjects": labels.sum(axis=0),
            "layer": ["emb" if index == 0 else str(index - 1) for index in scores.layer],
            "auc": scores.auc,
            "auc_shuffled": shuffled_scores.auc,
            "auc_untrained": untrained_scores.auc,
        }
    )


def summarise(table: pd.DataFrame) -> dict[str, Metric]:
    """Compute the metrics from a table with a row for each attribute.

    Intervals are over relations, because the attributes of one relation share their noise.
    """
    positive_counts = table["count"].where(table["count"] > 0)
    table = table.assign(auc_gain=table.auc - table.auc_untrained, ln_count=np.log(positive_counts))
    table = table.sort_values("relation", kind="stable")
    metrics = {"attributes": Metric.of(len(table))}
    for name in ("auc", "auc_shuffled", "auc_untrained", "auc_gain"):
        metrics[name] = _mean_over_attributes(table, name)

    metrics["r_count"] = _correlate_auc(table, ["ln_count"], needs="a count above 0 (give --counts)")
    metrics["r_correlation"] = _correlate_auc(table, ["correlation"], needs="subjects in common with another")
    metrics["r_correlation_partial"] = _correlate_auc(
        table, ["correlation", "ln_count"], needs="both a count and subjects in common with another"
    )
    return metrics


def _mean_over_attributes(table: pd.DataFrame, column: str) -> Metric:
    """Return the mean of a column of AUCs or of their gains."""
    by_relation = table.groupby("relation")
    means = by_relation[column].mean()
    sizes = by_relation.size()
    if len(means) < MIN_RELATIONS:
        bounds = intervals.NO_BOUNDS
    elif column == "auc_gain":
        bounds = intervals.gain_bounds(means, by_relation.auc_untrained.mean(), LEAST_LIKELY_AUC, weights=sizes)
    else:
        bounds = intervals.bounded_mean_bounds(means, LEAST_LIKELY_AUC, weights=sizes)
    return Metric.of(table[column].mean(), *bounds, n=len(means))


def _correlate_auc(table: pd.DataFrame, columns: list[str], needs: str) -> Metric:
    """Return r of AUC with the first column, controlling for the others. `needs` says in words what they require."""
    rows = table.dropna(subset=columns)
    relation_count = rows.relation.nunique()
    if relation_count < MIN_RELATIONS:
        return Metric(None, n=relation_count, reason=f"fewer than {MIN_RELATIONS} relations have {needs}")
    x, *controls = rows[columns].to_numpy(float).T
    estimates = leave_one_relation_out(rows.relation).pearson(rows.auc.to_numpy(), x, controls)
    return intervals.jackknifed_correlation(estimates, reason="a variable does not vary")
