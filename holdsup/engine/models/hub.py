"""Fetching a model's files from the Hugging Face hub, or finding them in its cache."""

import contextlib
import glob
import sys
from pathlib import Path

from holdsup.engine.models.folders import (
    CHAT_TEMPLATE_FILES,
    CONFIG_AND_TOKENIZER_FILES,
    WEIGHT_SOURCES,
    has_all_weights,
    weight_files,
    weight_source,
)
from holdsup.errors import HoldsupError, first_line

MAX_HUB_ERROR_LENGTH = 120
LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


def fetch_model(name: str, revision: str) -> Path:
    """Return the folder of a revision in the hub's cache. Only the weights that would be loaded are fetched."""
    try:
        for source in WEIGHT_SOURCES:
            folder = _download(name, revision, [*CONFIG_AND_TOKENIZER_FILES, *CHAT_TEMPLATE_FILES, source])
            if weight_source(folder):
                break
        if missing_shards := [path.name for path in weight_files(folder) if not path.is_file()]:
            _download(name, revision, [glob.escape(shard) for shard in missing_shards])
        return folder
    except HoldsupError:
        # Transformers caches only the files that it needs, and the hub's client refuses that as incomplete.
        if cached := cached_model(name, revision):
            return cached
        raise


def cached_model(name: str, revision: str) -> Path | None:
    """Return the folder of a revision in the hub's cache, if all its weights are there. Nothing is fetched."""
    config_path = _cached_file(name, revision, "config.json")
    return config_path.parent if config_path and has_all_weights(config_path.parent) else None


def fetch_all_but_weights(name: str, revision: str) -> Path:
    """Return the folder of a revision in the hub's cache, having fetched only its config and its tokenizer."""
    return cached_model(name, revision) or _download(
        name, revision, [*CONFIG_AND_TOKENIZER_FILES, *CHAT_TEMPLATE_FILES]
    )


def fetch_file(name: str, revision: str, file_name: str) -> Path:
    """Return where one file of a revision is in the hub's cache. It is not there if the revision has none."""
    try:
        return _download(name, revision, [file_name]) / file_name
    except HoldsupError:
        if path := _cached_file(name, revision, file_name):
            return path
        raise


def _download(name: str, revision: str, patterns: list[str]) -> Path:
    """Fetch the files that match the patterns into the hub's cache, and return their folder."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        bars_only_on_terminal = contextlib.nullcontext() if sys.stderr.isatty() else disable_progress_bars()
        with bars_only_on_terminal:
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and OSError
        raise _explain_failure(error, name, revision) from None


def _cached_file(name: str, revision: str, file_name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    with contextlib.suppress(ValueError):  # it is not a name that the hub allows
        path = try_to_load_from_cache(name, file_name, revision=revision)
        if isinstance(path, str):
            return Path(path)
    return None


def _explain_failure(error: Exception, name: str, revision: str) -> HoldsupError:
    from huggingface_hub import constants, errors

    if isinstance(error, errors.GatedRepoError):
        remedy = f"Ask for access on its page, {constants.ENDPOINT}/{name}. Then {LOG_IN}."
        return HoldsupError(f"'{name}' is a gated model", remedy)
    if isinstance(error, errors.RepositoryNotFoundError):
        remedy = f"Check the name (such as EleutherAI/pythia-160m). If the model is private, {LOG_IN}."
        return HoldsupError(f"'{name}' is no folder, and the Hugging Face hub shows no such model", remedy)
    if isinstance(error, errors.RevisionNotFoundError):
        return HoldsupError(f"'{name}' has no revision '{revision}'", "Its page on the hub lists its branches.")

    cause = f"'{name}' is no folder, and revision '{revision}' could not be fetched from the Hugging Face hub"
    if constants.HF_HUB_OFFLINE:
        remedy = "Check the name and the revision, or unset HF_HUB_OFFLINE."
        return HoldsupError(f"{cause} (it is set to be offline, and its cache lacks these files)", remedy)
    remedy = "Check the name (such as EleutherAI/pythia-160m), the revision and the network."
    return HoldsupError(f"{cause} ({first_line(error)[:MAX_HUB_ERROR_LENGTH]})", remedy)
