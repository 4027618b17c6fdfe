"""Opening the maps of an `lre` entry. This joins a record to a method, so it stands above both."""

from dataclasses import replace

from holdsup.engine.methods.lre.spec import LRE, LreConfig
from holdsup.engine.methods.lre.sweep_maps import SweepMaps
from holdsup.engine.models.loading import load_model
from holdsup.engine.models.model import Model
from holdsup.engine.pipeline.arguments import Arguments, result_of
from holdsup.engine.pipeline.method_request import has_outputs
from holdsup.engine.pipeline.runner import stored_arguments
from holdsup.errors import HoldsupError
from holdsup.files import StrPath, folder_within
from holdsup.progress import print_status
from holdsup.records import Record
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.paths import CACHE


def open_maps(
    record: Record,
    entry: Entry | str,
    revision: str | None = None,
    model: Model | StrPath | None = None,
    device: str = "auto",
) -> SweepMaps:
    """Return the maps of an `lre` entry at one checkpoint, by default its last.

    The model is loaded from where the entry found it, unless `model` gives it, or says where it is now.
    """
    state = record.state()
    entry = state.entry(entry.id if isinstance(entry, Entry) else entry)
    if entry.provenance["method"] != LRE.name:
        raise HoldsupError(
            f"{entry.id} was not made by `holdsup lre`", "`holdsup list --evidence --kind lre` lists those."
        )
    if (status := state.staleness.status(entry.id)) != "current":
        print_status(f"{entry.id} is {status}. Its maps are still those that it scored.")

    config = Arguments(state, LRE, stored_arguments(LRE, entry), record.root).config
    assert isinstance(config, LreConfig)
    if model is not None and not isinstance(model, Model):
        model = load_model(model, device=device, dtype=config.dtype)
    kept_names = entry.provenance["outputs"] if has_outputs(state, entry) else {}
    return SweepMaps(
        result_of(entry),
        replace(config, device=device),
        revision,
        model,
        kept_files=[entry.outputs_folder / name for name in kept_names],
        cache_folder=folder_within(record.root, f"{CACHE}/maps/{entry.id}"),
        strips_templates=entry.provenance["version"] == 1,
    )
