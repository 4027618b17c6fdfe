"""Joining a model's LRE scores to counts, checkpoint by checkpoint.

A fact that the counts have no row for is an error. One whose count is unknown has NaN.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from holdsup.errors import HoldsupError
from holdsup.results import Result

NO_STEP = -1  # stands in for a null step while joining
FACT_COLUMNS = ["relation", "subject", "object"]
COUNT_COLUMNS = ["pair_count", "subject_count", "object_count"]
UNIT_FACETS = ("unit", "window")  # they say what a pair's count is a number of


def read_table(result: Result, name: str, made_by: str) -> pd.DataFrame:
    """Return a table of a result, with NO_STEP for null steps. `made_by` is the command that writes such a table."""
    if name not in result.tables:
        raise HoldsupError(f"an entry given has no table '{name}'", f"Use one that `holdsup {made_by}` made.")
    table = result.tables[name]
    if "step" not in table:
        return table
    return table.assign(step=table.step.fillna(NO_STEP).astype(int))


def read_counts(count: Result, name: str, column: str) -> pd.DataFrame:
    """Return a table of a count, with NaN where its `column` is unknown. A null would make comparisons null too."""
    table = read_table(count, name, made_by="count")
    if table[column].hasnans:
        return table.astype({column: float})
    return table


def why_no_counts(column: str) -> str:
    """Return the reason to give for a metric that needs one of COUNT_COLUMNS, when none of its counts is known."""
    return "no pair has a known count" if column == "pair_count" else "the counts are of pairs alone, and not of terms"


def with_null_steps(table: pd.DataFrame) -> pd.DataFrame:
    """Turn NO_STEP back into null, for a table that is to be stored."""
    return table.assign(step=table.step.astype("Int64").mask(table.step == NO_STEP))


@dataclass(frozen=True)
class ModelScores:
    """The tables of all the LRE entries of one model."""

    name: str
    protocol: str
    relations: pd.DataFrame
    facts: pd.DataFrame
    checkpoints: pd.DataFrame  # earliest first

    @property
    def facets(self) -> dict[str, str]:
        """The facets that identify the model, at its last checkpoint."""
        return {
            "model": self.name,
            "model_fingerprint": self.checkpoints.fingerprint.iloc[-1],
            "protocol": self.protocol,
        }


def group_by_model(lre_results: Sequence[Result]) -> list[ModelScores]:
    """Combine the LRE results of each model, and return the models in the order of their names."""
    results_by_model: dict[str, list[Result]] = {}
    for result in lre_results:
        results_by_model.setdefault(result.facets.get("model", ""), []).append(result)
    return [_combine_results(name, results_by_model[name]) for name in sorted(results_by_model)]


def single_model(lre_results: Sequence[Result]) -> ModelScores:
    """Combine LRE results that must all be of one model."""
    first, *others = group_by_model(lre_results)
    if others:
        raise HoldsupError(f"{first.name} and {others[0].name} are different models", "Give entries of one.")
    return first


def _combine_results(name: str, results: Sequence[Result]) -> ModelScores:
    """Combine the LRE results of the named model, refusing any that conflict."""
    relations = _concatenate_tables(results, "relations")
    facts = _concatenate_tables(results, "facts")
    checkpoints = _concatenate_tables(results, "checkpoints")

    protocols = {result.facets["protocol"] for result in results}
    if len(protocols) > 1:
        raise HoldsupError(f"the entries of {name} use different protocols", "Analyse them apart.")

    checkpoints = checkpoints.drop_duplicates(["step", "fingerprint"])
    step_is_shared_or_missing = checkpoints.step.duplicated().any() or checkpoints.step.min() == NO_STEP
    if len(checkpoints) > 1 and step_is_shared_or_missing:
        remedy = "Name each revision by its step and each model differently, and analyse a later stage by itself."
        raise HoldsupError(f"the checkpoints of {name} cannot be told apart by step", remedy)

    repeated = relations[relations.duplicated(["relation", "step"])]
    if not repeated.empty:
        cause = f"'{repeated.relation.iloc[0]}' is scored twice at one checkpoint of {name}"
        raise HoldsupError(cause, "Give one entry.")
    return ModelScores(name=name, protocol=protocols.pop(), relations=relations, facts=facts, checkpoints=checkpoints)


def _concatenate_tables(results: Sequence[Result], name: str) -> pd.DataFrame:
    rows = pd.concat([read_table(result, name, made_by="lre") for result in results])
    sort_by = ["step", "relation"] if "relation" in rows else "step"
    return rows.sort_values(sort_by, kind="stable", ignore_index=True)


@dataclass(frozen=True)
class JoinedCounts:
    """The counts of a model's facts at each of its checkpoints."""

    counts: pd.DataFrame  # step (the checkpoint's), relation, subject, object, pair_count, subject_count, object_count
    facets: dict[str, str]
    tokens_by_step: dict[int, int]  # tokens seen so far; empty unless the join is exact and the count gives them
    has_estimates: bool  # some pair counts are known only approximately

    @property
    def notes(self) -> list[str]:
        """Warnings if the exposure is a proxy, or if some counts are unknown or approximate."""
        return list(self._warnings())

    @property
    def known_columns(self) -> list[str]:
        """Those of COUNT_COLUMNS in which any count is known."""
        return [column for column in COUNT_COLUMNS if self.counts[column].notna().any()]

    def _warnings(self) -> Iterator[str]:
        if self.facets["exposure"] != "exact":
            corpus = self.facets["corpus"]
            yield f"Exposure is a proxy: {corpus} is not known to be what the model trained on, step by step."
        facts = self.counts.drop_duplicates(FACT_COLUMNS)
        if unknown := facts.pair_count.isna().sum():
            yield f"{unknown:,} of {len(facts):,} pair counts are unknown. They are left out, and not taken for 0."
        if self.has_estimates:
            yield "Some pair counts are estimated from a sample of the mentions. Intervals do not allow for that."


def combined_exposure(exposures: Iterable[str]) -> str:
    """Return the exposure of a result that rests on several joins: exact only if all of them are."""
    return "exact" if set(exposures) == {"exact"} else "proxy"


def join_counts(model: ModelScores, count: Result) -> JoinedCounts:
    """Look up the counts of every cleaned fact of the model's relations, at each of its checkpoints."""
    pairs = read_counts(count, "pairs", "units")
    terms = read_counts(count, "terms", "mentions")
    counted_steps = set(terms.step.unique())
    checkpoint_steps = model.checkpoints.step.tolist()

    counts = _counts_at_checkpoints(pairs, terms, _match_steps(checkpoint_steps, counted_steps))
    counts = counts.merge(model.relations[["step", "relation"]])  # drops the relations that were not scored
    _require_same_relation_sizes(model, counts)
    _require_scored_facts(model, counts)

    both_have_steps = NO_STEP not in counted_steps and NO_STEP not in checkpoint_steps
    is_exact = count.facets.get("run") == model.name and both_have_steps
    facets = {"exposure": "exact" if is_exact else "proxy", "counts": count.facets.get("origin", "computed")}
    for name in ("corpus", "corpus_fingerprint", *UNIT_FACETS):
        if name in count.facets:
            facets[name] = count.facets[name]

    tokens_by_step = {}
    totals = count.tables.get("totals")
    if is_exact and totals is not None:
        tokens_by_step = dict(totals[["step", "tokens"]].values.tolist())
    has_estimates = "approximate" in pairs and (pairs.approximate & pairs.units.notna()).any()
    return JoinedCounts(counts, facets, tokens_by_step, bool(has_estimates))


def _match_steps(checkpoint_steps: list[int], counted_steps: set[int]) -> dict[int, int]:
    """Map each checkpoint's step to the step whose counts it takes: its own, or the last if either side has none."""
    matches = {}
    for step in checkpoint_steps:
        if step == NO_STEP or NO_STEP in counted_steps:
            matches[step] = max(counted_steps)
        else:
            matches[step] = step
    missing = set(matches.values()) - counted_steps
    if missing:
        steps = ",".join(map(str, checkpoint_steps))
        raise HoldsupError(f"the counts have no step {min(missing)}", f"Count again with --steps {steps}.")
    return matches


def _counts_at_checkpoints(pairs: pd.DataFrame, terms: pd.DataFrame, matches: dict[int, int]) -> pd.DataFrame:
    """Return a row for each checkpoint and counted fact, with the counts of its pair, subject and object."""
    rows = pd.DataFrame({"checkpoint": list(matches), "step": list(matches.values())})
    rows = rows.merge(pairs[[*FACT_COLUMNS, "step", "units"]].rename(columns={"units": "pair_count"}))
    mentions = terms[["term", "step", "mentions"]]
    for side in ("subject", "object"):
        rows = rows.merge(mentions.rename(columns={"term": side, "mentions": f"{side}_count"}))
    return rows.drop(columns="step").rename(columns={"checkpoint": "step"})


def _require_same_relation_sizes(model: ModelScores, counts: pd.DataFrame) -> None:
    counted_sizes = counts.groupby(["step", "relation"]).size()
    for step, relation, size in model.relations[["step", "relation", "facts"]].values:
        counted_size = counted_sizes.get((step, relation), 0)
        if counted_size != size:
            cause = f"the counts have {counted_size} facts of '{relation}', and the LRE entry has {size}"
            raise HoldsupError(cause, "Count with the same --relations.")


def _require_scored_facts(model: ModelScores, counts: pd.DataFrame) -> None:
    """Raise if a fact that the model was scored on has no row among the counts."""
    scored = model.facts[["step", *FACT_COLUMNS]].merge(counts, how="left", indicator="found_in")
    uncounted = scored.loc[scored.found_in == "left_only", FACT_COLUMNS]
    if not uncounted.empty:
        fact = uncounted.iloc[0]
        cause = f"the counts lack {fact.subject} / {fact.object} of '{fact.relation}'"
        raise HoldsupError(cause, "Count with the same --relations.")
