"""What a reader of a sweep's scores should know."""

from collections.abc import Iterator, Mapping

import pandas as pd

from holdsup.engine.methods.lre.floors import relations_at_floor
from holdsup.engine.methods.lre.spec import FLOORS, LreConfig
from holdsup.engine.methods.lre.summary import MIN_TRIALS


def notes_on_scores(tables: Mapping[str, pd.DataFrame], config: LreConfig) -> Iterator[str]:
    """Yield notes on the last checkpoint. Counts of facts are those of its last trial."""
    all_facts = tables["facts"]
    last_revision = all_facts.revision.iloc[-1]
    facts = all_facts[(all_facts.revision == last_revision) & (all_facts.trial == all_facts.trial.iloc[-1])]
    relations = tables["relations"][tables["relations"].revision == last_revision]

    yield from _notes_on_floors(relations)
    yield from _notes_on_facts(facts)

    if config.trials < MIN_TRIALS:
        yield f"Scores vary with the fit examples, so an interval for a single relation needs --trials {MIN_TRIALS}."

    facts_besides_examples = relations.facts - config.examples
    if config.max_facts and (facts_besides_examples > config.max_facts).any():
        yield f"At most {config.max_facts} facts of each relation were scored, as a seeded sample."

    if len(tables["checkpoints"]) > 1:
        yield "The metrics are those of the last checkpoint; the table `relations` has every one."


def _notes_on_floors(relations: pd.DataFrame) -> Iterator[str]:
    for score in FLOORS:
        at_floor = relations_at_floor(relations, score)
        if at_floor:
            share = f"{len(at_floor)} of {len(relations)} relations"
            yield f"{score} does not beat its floor in {share}: {', '.join(at_floor)}."

    unscored = sorted(relations.relation[relations.faithfulness.isna()])
    if unscored:
        yield f"Too few objects differ in their first token to choose a layer and test it, in: {', '.join(unscored)}."


def _notes_on_facts(facts: pd.DataFrame) -> Iterator[str]:
    copied = facts.groupby("relation").starts_like_subject.agg(["sum", "size"]).query("sum > 0")
    if not copied.empty:
        counts = ", ".join(f"{relation} ({count} of {size})" for relation, count, size in copied.itertuples())
        yield f"Some objects start with their subject's first token, so that copying it scores: {counts}."

    objects = facts.drop_duplicates(["relation", "object"])
    objects_sharing_a_token = objects.duplicated(["relation", "first_token"], keep=False).sum()
    if objects_sharing_a_token:
        yield f"{objects_sharing_a_token} objects share their first token with another."

    facts_without_edit = facts.causality.isna().sum()
    if facts_without_edit:
        yield f"{facts_without_edit} facts have no edit to score, and no causality."
