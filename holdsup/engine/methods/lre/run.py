"""The whole sweep: checkpoints, relations and trials, gathered into one result."""

from functools import partial
from pathlib import Path

import pandas as pd

from holdsup.engine.frames import concatenate_tables
from holdsup.engine.methods.lre.cost import announce_if_long, estimate_task_flops
from holdsup.engine.methods.lre.figures import draw_figures
from holdsup.engine.methods.lre.fit import Lre
from holdsup.engine.methods.lre.map_files import file_name_ending
from holdsup.engine.methods.lre.notes import notes_on_scores
from holdsup.engine.methods.lre.spec import LreConfig
from holdsup.engine.methods.lre.summary import summarise_facts
from holdsup.engine.methods.lre.tasks import SweepTask, get_or_load_model, run_task, unload_model
from holdsup.engine.models.checkpoints import Checkpoint, find_checkpoints
from holdsup.engine.models.loading import WeightsIdentity, identify_weights
from holdsup.engine.relations import Relation, cleaning_report, load_relations
from holdsup.engine.workspace import Workspace, open_workspace
from holdsup.errors import HoldsupError
from holdsup.metrics import Metric
from holdsup.parallel import Cluster, parallel_map
from holdsup.progress import print_status, progress
from holdsup.results import Result

Tables = dict[str, pd.DataFrame]
MAPS_FOLDER = "outputs"  # within the work folder
UNUSED_TEMPLATE_NOTE = "The tokenizer has a chat template, which was not used. For a model tuned to chat, give --chat."


def run_lre(config: LreConfig, work: Path | None = None) -> Result:
    """Fit and score every relation at every checkpoint.

    With a `work` folder, an interrupted sweep resumes at the relation where it stopped.
    """
    relations = load_relations(*config.relations)
    checkpoints = find_checkpoints(config.model, config.revision)
    last_checkpoint = checkpoints[-1]
    tasks = _list_tasks(checkpoints, relations, config)
    with open_workspace(work) as space:
        _run_unfinished_tasks(tasks, config, space)
        tables = concatenate_tables([space.load(task.name) for task in tasks])
    setup = tables.pop("setup")
    chat_templates = setup.drop_duplicates("revision").set_index("revision").chat_template

    skip_notes = _notes_on_skipped_relations(tables)
    any_scored_at_last = "facts" in tables and (tables["facts"].revision == last_checkpoint.revision).any()
    if not any_scored_at_last:
        raise HoldsupError("no relation could be scored. " + " ".join(skip_notes), "Add facts, or lower --examples.")

    summary = summarise_facts(tables["facts"], relations)
    identities = [identify_weights(checkpoint) for checkpoint in checkpoints]
    last_identity = identities[-1]
    tables["relations"] = summary.relations
    tables["checkpoints"] = _checkpoints_table(checkpoints, identities)
    if config.chat:
        tables["checkpoints"]["chat_template"] = tables["checkpoints"].revision.map(chat_templates)
    last_template = chat_templates[last_checkpoint.revision]
    has_unused_template = pd.notna(last_template) and not config.chat
    return Result(
        metrics={**summary.metrics, "parameters": Metric.of(last_identity.parameters)},
        facets={
            "model": last_checkpoint.model,
            "revision": last_checkpoint.revision,
            "model_fingerprint": last_identity.fingerprint,
            "protocol": f"{config.protocol}-chat" if config.chat else config.protocol,  # analyses keep these apart
            "dtype": config.dtype,
            **({"chat_template": last_template} if config.chat else {}),
        },
        tables=tables,
        figures=draw_figures(tables["relations"], tables["grid"]),
        notes=[
            *skip_notes,
            *([UNUSED_TEMPLATE_NOTE] if has_unused_template else []),
            *_notes_on_identical_weights(tables["checkpoints"]),
            *notes_on_scores(tables, config),
            *cleaning_report(relations),
        ],
        device=", ".join(setup.device.unique()),
        outputs=work / MAPS_FOLDER if work and config.save_maps else None,
    )


def _list_tasks(checkpoints: list[Checkpoint], relations: list[Relation], config: LreConfig) -> list[SweepTask]:
    """List the tasks one checkpoint after another, so that each model is loaded once."""
    tasks = []
    for checkpoint_number, checkpoint in enumerate(checkpoints):
        is_last_checkpoint = checkpoint is checkpoints[-1]
        for relation_number, relation in enumerate(relations):
            for trial in range(config.trials):
                task = SweepTask(
                    checkpoint=checkpoint,
                    checkpoint_number=checkpoint_number,
                    relation=relation,
                    relation_number=relation_number,
                    trial=trial,
                    keep_map=config.save_maps and is_last_checkpoint and trial == 0,
                )
                tasks.append(task)
    return tasks


def _run_unfinished_tasks(tasks: list[SweepTask], config: LreConfig, space: Workspace) -> None:
    """Run each task whose tables are not yet in the workspace, and save them there."""
    unfinished = [task for task in tasks if not space.has(task.name)]
    if not unfinished:
        return
    finished_count = len(tasks) - len(unfinished)
    if finished_count > 0:
        print_status(f"Resuming: {finished_count} of {len(tasks)} relations are already done.")
    try:
        costs = _estimate_and_announce_costs(unfinished, config)
        workers = Cluster(config.cluster) if config.cluster else None
        with (
            progress(f"lre {tasks[0].checkpoint.model}", sum(costs.values())) as advance,
            parallel_map(partial(run_task, config), unfinished, workers) as results,
        ):
            for task, result in results:
                if result.tuned_map is not None:
                    _save_map(result.tuned_map, task.relation_number, space.folder / MAPS_FOLDER)
                space.save(task.name, result.tables)
                advance(costs[task.name])
    finally:
        unload_model()


def _estimate_and_announce_costs(tasks: list[SweepTask], config: LreConfig) -> dict[str, float]:
    """Return each task's cost, by its name. On a cluster no model is loaded here, so all count the same."""
    if config.cluster:
        return {task.name: 1.0 for task in tasks}
    model = get_or_load_model(tasks[0].checkpoint, config)
    flops = estimate_task_flops(model, tasks, config)
    announce_if_long(model, sum(flops.values()))
    return flops


def _save_map(lre: Lre, relation_number: int, folder: Path) -> None:
    """Save a map under its relation's name. The number keeps apart names that differ only in punctuation."""
    folder.mkdir(exist_ok=True)
    lre.save(folder / f"{relation_number}{file_name_ending(lre.relation.name)}")


def _checkpoints_table(checkpoints: list[Checkpoint], identities: list[WeightsIdentity]) -> pd.DataFrame:
    rows = [
        (checkpoint.revision, checkpoint.step, identity.fingerprint, identity.parameters)
        for checkpoint, identity in zip(checkpoints, identities, strict=True)
    ]
    return pd.DataFrame(rows, columns=["revision", "step", "fingerprint", "parameters"]).astype({"step": "Int64"})


def _notes_on_skipped_relations(tables: Tables) -> list[str]:
    if "skipped" not in tables:
        return []
    skipped = tables["skipped"][["relation", "reason"]].drop_duplicates()
    return [f"Skipped '{name}': {reason}." for name, reason in skipped.values]


def _notes_on_identical_weights(checkpoints: pd.DataFrame) -> list[str]:
    notes = []
    for _, revisions in checkpoints.groupby("fingerprint").revision:
        if len(revisions) > 1:
            notes.append(f"These revisions hold identical weights: {', '.join(revisions)}.")
    return notes
