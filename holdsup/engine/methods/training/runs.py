"""A training run as ordinary files: Hugging Face checkpoints, a tokenizer, relations, and the batches in order."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from transformers import PreTrainedTokenizerFast

from holdsup.engine.methods.training.corpus import SPECIAL, TrainingCorpus
from holdsup.engine.methods.training.spec import TrainingConfig
from holdsup.engine.methods.training.train import new_model, train
from holdsup.engine.models.checkpoints import Checkpoint, TrainingRun
from holdsup.engine.models.loading import identify, quieten_transformers


class Trained(NamedTuple):
    run: TrainingRun
    fingerprint: str
    parameters: int
    losses: np.ndarray


def train_run(
    config: TrainingConfig,
    corpus: TrainingCorpus,
    folder: Path,
    state: Path,
    checkpoints: int,
    advance: Callable[[float], None],
) -> Trained:
    steps = len(corpus.rows) // config.rows_per_step
    marks = sorted({max(1, steps >> halvings) for halvings in range(checkpoints)})
    quieten_transformers()
    model = new_model(config, corpus.tokenizer.get_vocab_size())
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=corpus.tokenizer, bos_token=SPECIAL, eos_token=SPECIAL)
    folder.mkdir(parents=True, exist_ok=True)
    for losses in train(model, corpus.rows, config, state, advance):
        if len(losses) in marks:
            model.save_pretrained(folder / f"step{len(losses)}")
            tokenizer.save_pretrained(folder / f"step{len(losses)}")
    weights = identify(Checkpoint("", "", folder / f"step{steps}"))
    return Trained(
        _save_corpus(corpus, folder, weights.fingerprint, marks, config.rows_per_step), *weights, losses.cpu().numpy()
    )


def _save_corpus(
    corpus: TrainingCorpus, folder: Path, weights: str, steps: list[int], rows_per_step: int
) -> TrainingRun:
    dtype = "uint16" if corpus.tokenizer.get_vocab_size() <= 2**16 else "uint32"
    batches = corpus.rows.astype("<u2" if dtype == "uint16" else "<u4").tobytes()
    (folder / "batches.bin").write_bytes(batches)
    corpus.tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "relations").mkdir(exist_ok=True)
    for number, relation in enumerate(corpus.relations, 1):
        data = {"name": relation.name, "prompt_templates": [relation.template]}
        samples = {"properties": {"relation_type": relation.type}, "samples": [f._asdict() for f in relation.facts]}
        (folder / "relations" / f"{number}.json").write_text(json.dumps(data | samples, indent=1))
    digest = hashlib.sha256(batches).hexdigest()
    name = "run-" + hashlib.sha256(f"{digest} {weights}".encode()).hexdigest()[:10]
    run = TrainingRun(name, steps, rows_per_step, corpus.rows.shape[1], dtype, digest)
    run.write(folder)
    return run
