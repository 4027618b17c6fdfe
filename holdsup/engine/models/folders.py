"""Which files of a model's folder transformers reads."""

from pathlib import Path

from holdsup.errors import HoldsupError
from holdsup.files import read_json

CONFIG_AND_TOKENIZER_FILES = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "tokenizer.model",
)
# A template in one of these files is used in place of any in tokenizer_config.json.
CHAT_TEMPLATE_FILES = ("chat_template.jinja", "additional_chat_templates/default.jinja")
INDEX_ENDING = ".index.json"  # of a file that lists the shards of the weights
# Transformers loads the first of these that the folder has.
WEIGHT_SOURCES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def weight_source(folder: Path) -> Path | None:
    """Return the file of weights that would be loaded, or the index of its shards; or None if there is neither."""
    return next((folder / name for name in WEIGHT_SOURCES if (folder / name).is_file()), None)


def weight_files(folder: Path) -> list[Path]:
    """List the files of weights that would be loaded. A shard that the index names may be missing."""
    source = weight_source(folder)
    if source is None:
        return []
    return _shards(source) if source.name.endswith(INDEX_ENDING) else [source]


def model_files(folder: Path) -> list[Path]:
    """List every file that loading the model reads: its config, its tokenizer and its weights."""
    paths = [folder / name for name in CONFIG_AND_TOKENIZER_FILES if (folder / name).is_file()]
    source = weight_source(folder)
    if source is not None and source.name.endswith(INDEX_ENDING):
        paths.append(source)
    return paths + weight_files(folder)


def chat_template_files(folder: Path) -> list[Path]:
    """List the files that hold the model's chat template. Only prompts that go through it depend on them."""
    return [folder / name for name in CHAT_TEMPLATE_FILES if (folder / name).is_file()]


def has_all_weights(folder: Path) -> bool:
    """Say whether the folder has weights, with no shard missing."""
    paths = weight_files(folder)
    return bool(paths) and all(path.is_file() for path in paths)


def _shards(index_path: Path) -> list[Path]:
    index = read_json(index_path)
    shard_by_tensor = index.get("weight_map") if isinstance(index, dict) else None
    names = list(shard_by_tensor.values()) if isinstance(shard_by_tensor, dict) else []
    if not names or not all(isinstance(name, str) and Path(name).name == name for name in names):
        raise HoldsupError("this is not an index of shards in its own folder", "Save the model again.", index_path)
    return [index_path.with_name(name) for name in sorted(set(names))]
