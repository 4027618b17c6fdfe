"""Is an attribute (having this object) a direction in the subject's state, and does that go with its count?"""

from collections.abc import Callable, Sequence
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers

from holdsup.engine.methods.analysis.joining import NO_STEP, Joined, Scored, join
from holdsup.engine.methods.analysis.statistics import Resampled
from holdsup.engine.methods.attributes import figures
from holdsup.engine.methods.attributes.ridge import held_out_auc
from holdsup.engine.methods.attributes.spec import ProbeConfig
from holdsup.engine.models.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.models.loading import device_name, identify, load_checkpoint
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import Prompter
from holdsup.engine.models.reading import states
from holdsup.engine.relations import Relation, cleaning_report, load_relations
from holdsup.engine.sampling import MIN_RELATIONS, estimate, generator, weights_with_sample
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.progress import progress
from holdsup.results import Result

MIN_SUBJECTS = 10  # with the attribute, and without it
MIN_SHARED = 20  # subjects that two relations need in common to be correlated


def attributes(relation: Relation) -> pd.DataFrame:
    """[subjects, objects]: who has which, for the objects that can be probed."""
    facts = pd.DataFrame(relation.facts)
    has = pd.crosstab(facts.subject, facts.object) > 0
    return has.loc[:, (has.sum() >= MIN_SUBJECTS) & ((~has).sum() >= MIN_SUBJECTS)]


def _bare_states(model: Model, relation: Relation, subjects: Sequence[str]) -> torch.Tensor:
    prompts = Prompter(model, Relation(relation.name, "{}", relation.facts)).prompts([], subjects)
    return states(model, prompts, range(-1, len(model.blocks)))[0].cpu()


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
    if not (relations := [relation for relation in given if relation.name in labels]):
        cause = f"no object has {MIN_SUBJECTS} subjects, and {MIN_SUBJECTS} without it"
        raise HoldsupError(cause, "Use relations with fewer objects.")
    checkpoint = find_checkpoints(config.model, config.revision)[-1]
    facets = {"model": checkpoint.model, "revision": checkpoint.revision}
    facets["model_fingerprint"] = identify(checkpoint).fingerprint
    notes = cleaning_report(given) + [f"'{r.name}' has no attribute to probe." for r in given if r.name not in labels]
    counts: dict[tuple[str, str], float] = {}
    if config.counts:
        joined = _join_counts(checkpoint, relations, config.counts)
        counts = joined.counts.groupby(["relation", "object"]).pair_count.sum().to_dict()
        facets, notes = facets | joined.facets, joined.notes + notes

    model = load_checkpoint(checkpoint, config.device, config.dtype)
    trained = {r.name: _bare_states(model, r, list(labels[r.name].index)) for r in relations}
    shape, tokenizer, device, dtype = model.module.config, model.tokenizer, model.device, model.dtype
    del model  # two need not fit in memory
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        module = transformers.AutoModelForCausalLM.from_config(shape, dtype=dtype, trust_remote_code=False)
    untrained = Model(module.to(device), tokenizer, "the untrained model")
    with progress("probe", 3 * len(relations)) as advance:
        parts = [_probe(r, labels[r.name], trained.pop(r.name), untrained, config.seed, advance) for r in relations]
    table = pd.concat(parts, ignore_index=True)
    for column, known in (("count", counts), ("correlation", greatest_correlations(labels))):
        table[column] = [known.get(attribute, np.nan) for attribute in zip(table.relation, table.object, strict=True)]
    if 2 * (perfect := int((table.auc > 0.99).sum())) > len(table):
        notes.append(
            f"{perfect} of {len(table)} probes are all but perfect, so the correlations rest on the few others."
        )
    metrics, drawn = summarise(table, config.seed), {"probes": figures.probes(table)}
    return Result(metrics, facets, {"attributes": table}, drawn, notes, device_name(device))


def _join_counts(checkpoint: Checkpoint, relations: list[Relation], counts: Result) -> Joined:
    step = NO_STEP if checkpoint.step is None else checkpoint.step
    rows = [(step, relation.name, *fact) for relation in relations for fact in relation.facts]
    facts = pd.DataFrame(rows, columns=["step", "relation", "subject", "object"])
    sizes = facts.groupby(["step", "relation"], as_index=False).agg(facts=("subject", "size"))
    return join(Scored(checkpoint.model, "", sizes, facts, pd.DataFrame({"step": [step]})), counts)


def _probe(
    relation: Relation,
    has: pd.DataFrame,
    trained: torch.Tensor,
    untrained: Model,
    seed: int,
    advance: Callable[[float], None],
) -> pd.DataFrame:
    """One relation's attributes, with both controls."""
    labels, rng = has.to_numpy(), generator(seed, 0, relation.name, "probe")
    trained, control = (x.to(untrained.device) for x in (trained, _bare_states(untrained, relation, list(has.index))))
    auc, layers = held_out_auc(trained, labels, rng, advance)
    return pd.DataFrame({"relation": relation.name, "object": has.columns, "subjects": labels.sum(0)}).assign(
        layer=[str(layer - 1) if layer else "emb" for layer in layers],
        auc=auc,
        auc_shuffled=held_out_auc(trained, rng.permutation(labels), rng, advance)[0],
        auc_untrained=held_out_auc(control, labels, rng, advance)[0],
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
