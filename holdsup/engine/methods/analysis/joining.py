"""Joining a model's LRE scores to counts, checkpoint by checkpoint, losing nothing silently."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from holdsup.errors import HoldsupError
from holdsup.results import Result

NO_STEP = -1  # stands in for a null step while joining


def table(result: Result, name: str, command: str) -> pd.DataFrame:
    if name not in result.tables:
        raise HoldsupError(f"an entry given has no table '{name}'", f"Use one that `holdsup {command}` made.")
    found = result.tables[name]
    return found.assign(step=found.step.fillna(NO_STEP).astype(int)) if "step" in found else found


def with_null_steps(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(step=frame.step.astype("Int64").mask(frame.step == NO_STEP))


@dataclass(frozen=True)
class Scored:
    """All the LRE entries of one model."""

    name: str
    protocol: str
    relations: pd.DataFrame
    facts: pd.DataFrame
    checkpoints: pd.DataFrame  # earliest first

    @property
    def facets(self) -> dict[str, str]:
        return {
            "model": self.name,
            "model_fingerprint": self.checkpoints.fingerprint.iloc[-1],
            "protocol": self.protocol,
        }


def _gathered(results: Sequence[Result], name: str) -> pd.DataFrame:
    rows = pd.concat([table(result, name, "lre") for result in results])
    return rows.sort_values(["step", "relation"] if "relation" in rows else "step", kind="stable", ignore_index=True)


def by_model(results: Sequence[Result]) -> list[Scored]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.facets.get("model", ""), []).append(result)
    models = []
    for name, group in sorted(groups.items()):
        relations, facts, checkpoints = (_gathered(group, part) for part in ("relations", "facts", "checkpoints"))
        if len({result.facets["protocol"] for result in group}) > 1:
            raise HoldsupError(f"the entries of {name} use different protocols", "Analyse them apart.")
        checkpoints = checkpoints.drop_duplicates(["step", "fingerprint"])
        if len(checkpoints) > 1 and (checkpoints.step.duplicated().any() or checkpoints.step.min() == NO_STEP):
            remedy = "Give revisions that name their step, and different models different names."
            raise HoldsupError(f"the checkpoints of {name} cannot be told apart by step", remedy)
        if (twice := relations[relations.duplicated(["relation", "step"])]).size:
            raise HoldsupError(
                f"'{twice.relation.iloc[0]}' is scored twice at one checkpoint of {name}", "Give one entry."
            )
        models.append(Scored(name, group[0].facets["protocol"], relations, facts, checkpoints))
    return models


def one_model(results: Sequence[Result]) -> Scored:
    first, *others = by_model(results)
    if others:
        raise HoldsupError(f"{first.name} and {others[0].name} are different models", "Give entries of one.")
    return first


@dataclass(frozen=True)
class Joined:
    counts: pd.DataFrame  # step (the checkpoint's), relation, subject, object, and their three counts
    facets: dict[str, str]
    tokens: dict[int, int]  # seen by each checkpoint, where the join is exact and the count says

    @property
    def notes(self) -> list[str]:
        if self.facets["exposure"] == "exact":
            return []
        corpus = self.facets["corpus"]
        return [f"Exposure is a proxy: {corpus} is not known to be what the model trained on, step by step."]


def join(model: Scored, count: Result) -> Joined:
    """Counts of every cleaned fact of the model's relations, at each of its checkpoints."""
    pairs, terms = table(count, "pairs", "count"), table(count, "terms", "count")
    have, wanted = set(terms.step.unique()), model.checkpoints.step.tolist()
    at = {step: step if NO_STEP not in {step, *have} else max(have) for step in wanted}
    if missing := sorted(set(at.values()) - have):
        steps = ",".join(map(str, wanted))
        raise HoldsupError(f"the counts have no step {missing[0]}", f"Count again with --steps {steps}.")
    rows = pd.DataFrame({"checkpoint": list(at), "step": list(at.values())}).merge(
        pairs.rename(columns={"units": "pair_count"})
    )
    for side in ("subject", "object"):
        rows = rows.merge(terms[["term", "step", "mentions"]].set_axis([side, "step", f"{side}_count"], axis=1))
    rows = rows.drop(columns="step").rename(columns={"checkpoint": "step"}).merge(model.relations[["step", "relation"]])

    counted = rows.groupby(["step", "relation"]).size()
    for step, relation, facts in model.relations[["step", "relation", "facts"]].values:
        if (n := counted.get((step, relation), 0)) != facts:
            cause = f"the counts have {n} facts of '{relation}', and the LRE entry has {facts}"
            raise HoldsupError(cause, "Count with the same --relations.")
    found = model.facts[["step", "relation", "subject", "object"]].merge(rows, how="left")
    for relation, subject, object_ in found.loc[found.pair_count.isna(), ["relation", "subject", "object"]].values[:1]:
        raise HoldsupError(f"the counts lack {subject} / {object_} of '{relation}'", "Count with the same --relations.")

    exact = count.facets.get("run") == model.name and NO_STEP not in {*have, *wanted}
    facets = {"exposure": "exact" if exact else "proxy", "counts": count.facets.get("origin", "computed")}
    facets |= {key: count.facets[key] for key in ("corpus", "corpus_fingerprint", "unit") if key in count.facets}
    totals = count.tables.get("totals")
    tokens = dict(totals[["step", "tokens"]].values.tolist()) if exact and totals is not None else {}
    return Joined(rows, facets, tokens)
