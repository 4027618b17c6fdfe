"""A training run as ordinary files: Hugging Face checkpoints, a tokenizer, relations, and the batches in order."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from transformers import PreTrainedTokenizerFast

from holdsup.engine.methods.training.corpus import TrainingCorpus
from holdsup.engine.methods.training.spec import TrainingConfig
from holdsup.engine.methods.training.tokens import SPECIAL_TOKEN
from holdsup.engine.methods.training.train import new_model, threads_for, train
from holdsup.engine.models.checkpoints import Checkpoint, TrainingRun
from holdsup.engine.models.loading import identify_weights, quieten_transformers
from holdsup.engine.relations import Relation

RUN_NAME_DIGITS = 10


class FinishedRun(NamedTuple):
    """What a training run came to."""

    run: TrainingRun
    fingerprint: str  # of the last checkpoint's weights
    parameters: int
    losses: np.ndarray  # [steps]


def train_and_save(
    config: TrainingConfig,
    corpus: TrainingCorpus,
    folder: Path,
    resume_file: Path,
    checkpoints: int,
    advance: Callable[[float], None] = lambda _steps: None,
) -> FinishedRun:
    """Train a new model on the corpus, and save the run in the folder.

    The checkpoints are at the last step, half of it, a quarter, and so on.
    """
    steps = len(corpus.rows) // config.rows_per_step
    checkpoint_steps = sorted({max(1, steps // 2**halvings) for halvings in range(checkpoints)})
    quieten_transformers()
    model = new_model(config, corpus.tokenizer.get_vocab_size())
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=corpus.tokenizer, bos_token=SPECIAL_TOKEN, eos_token=SPECIAL_TOKEN
    )
    folder.mkdir(parents=True, exist_ok=True)
    with threads_for(config):
        for losses in train(model, corpus.rows, config, resume_file, advance):
            step = len(losses)
            if step in checkpoint_steps:
                model.save_pretrained(folder / f"step{step}")
                tokenizer.save_pretrained(folder / f"step{step}")

    weights = identify_weights(Checkpoint(model="", revision="", folder=folder / f"step{steps}"))
    run = _save_corpus(corpus, folder, weights.fingerprint, checkpoint_steps, config.rows_per_step)
    return FinishedRun(run, weights.fingerprint, weights.parameters, losses.cpu().numpy())


def _save_corpus(
    corpus: TrainingCorpus, folder: Path, fingerprint: str, checkpoint_steps: list[int], rows_per_step: int
) -> TrainingRun:
    """Write the batches, the tokenizer, the relations and the run's description, and return that description."""
    dtype = "uint16" if corpus.tokenizer.get_vocab_size() <= 2**16 else "uint32"
    little_endian = np.dtype(dtype).newbyteorder("<")
    batches = corpus.rows.astype(little_endian).tobytes()
    (folder / "batches.bin").write_bytes(batches)
    corpus.tokenizer.save(str(folder / "tokenizer.json"))
    _save_relations(corpus.relations, folder / "relations")

    batches_sha256 = hashlib.sha256(batches).hexdigest()
    run_sha256 = hashlib.sha256(f"{batches_sha256} {fingerprint}".encode()).hexdigest()
    run = TrainingRun(
        name=f"run-{run_sha256[:RUN_NAME_DIGITS]}",
        steps=checkpoint_steps,
        rows_per_step=rows_per_step,
        row_length=corpus.rows.shape[1],
        dtype=dtype,
        batches_sha256=batches_sha256,
    )
    run.write(folder)
    return run


def _save_relations(relations: list[Relation], folder: Path) -> None:
    """Write each relation as a JSON file in the format of the RELATIONS dataset."""
    folder.mkdir(exist_ok=True)
    for number, relation in enumerate(relations, start=1):
        data = {
            "name": relation.name,
            "prompt_templates": [relation.template],
            "properties": {"relation_type": relation.type},
            "samples": [fact._asdict() for fact in relation.facts],
        }
        (folder / f"{number}.json").write_text(json.dumps(data, indent=1))
