"""A training run as ordinary files: Hugging Face checkpoints, a tokenizer, relations, and the batches in order."""

import hashlib
import json
from pathlib import Path

import pandas as pd
from transformers import PreTrainedTokenizerFast

from holdsup.engine import plots
from holdsup.engine.checkpoints import Checkpoint, TrainingRun
from holdsup.engine.models import device_name, identify, pick_device, quieten_transformers
from holdsup.engine.spec import Figure, Result
from holdsup.engine.training.corpus import SPECIAL, Corpus, write_corpus
from holdsup.engine.training.spec import PretrainConfig
from holdsup.engine.training.train import new_model, train
from holdsup.metrics import Metric
from holdsup.progress import progress

LOSS_WINDOW = 50


def run_pretrain(config: PretrainConfig, work: Path) -> Result:
    """Train, leaving the run in `work`/outputs. An interrupted run resumes."""
    corpus, folder = write_corpus(config), work / "outputs"
    steps = len(corpus.rows) // config.rows_per_step
    marks = sorted({max(1, steps >> halvings) for halvings in range(config.checkpoints)})
    quieten_transformers()
    model = new_model(config, corpus.tokenizer.get_vocab_size())
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=corpus.tokenizer, bos_token=SPECIAL, eos_token=SPECIAL
    )
    folder.mkdir(parents=True, exist_ok=True)
    with progress("pretrain", steps) as advance:
        for step, so_far in train(model, corpus.rows, config, work / "state.pt", advance):
            losses = so_far
            if step in marks:
                model.save_pretrained(folder / f"step{step}")
                tokenizer.save_pretrained(folder / f"step{step}")
    weights = identify(Checkpoint("", "", folder / f"step{steps}")).fingerprint
    run = _save_corpus(corpus, folder, weights, marks, config.rows_per_step)

    curve = pd.DataFrame({"step": range(1, steps + 1), "loss": losses.cpu().numpy()})
    exposures = pd.DataFrame(
        [(r.name, len(r.facts), n) for r, n in zip(corpus.relations, corpus.exposures, strict=True)],
        columns=["relation", "facts", "exposure"],
    )
    totals = {"steps": steps, "tokens": corpus.rows.size, "parameters": model.num_parameters()}
    totals["loss"] = curve.loss.tail(LOSS_WINDOW).mean()
    return Result(
        {name: Metric.of(value) for name, value in totals.items()},
        {"model": run.name, "model_fingerprint": weights, "layout": config.layout},
        {"exposures": exposures, "loss": curve},
        {"loss": _draw(curve, marks)},
        device=device_name(pick_device(config.device)),
        outputs=folder,
    )


def _save_corpus(
    corpus: Corpus, folder: Path, weights: str, steps: list[int], rows_per_step: int
) -> TrainingRun:
    dtype = "uint16" if corpus.tokenizer.get_vocab_size() <= 2**16 else "uint32"
    batches = corpus.rows.astype("<u2" if dtype == "uint16" else "<u4").tobytes()
    (folder / "batches.bin").write_bytes(batches)
    corpus.tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "relations").mkdir(exist_ok=True)
    for number, relation in enumerate(corpus.relations, 1):
        data = {"name": relation.name, "prompt_templates": [relation.template]}
        samples = {
            "properties": {"relation_type": relation.type},
            "samples": [f._asdict() for f in relation.facts],
        }
        (folder / "relations" / f"{number}.json").write_text(json.dumps(data | samples, indent=1))
    digest = hashlib.sha256(batches).hexdigest()
    name = "run-" + hashlib.sha256(f"{digest} {weights}".encode()).hexdigest()[:10]
    run = TrainingRun(name, steps, rows_per_step, corpus.rows.shape[1], dtype, digest)
    run.write(folder)
    return run


def _draw(curve: pd.DataFrame, marks: list[int]) -> Figure:
    smooth = curve.loss.rolling(LOSS_WINDOW, min_periods=1).mean()
    every = max(1, len(curve) // 400)
    with plots.canvas(6, 2.8) as (figure, (axes,)):
        axes.plot(curve.step[::every], smooth[::every])
        axes.plot(marks, smooth[[mark - 1 for mark in marks]], "o", label="checkpoint")
        axes.set(xlabel="step", ylabel="training loss")
        axes.legend()
        return plots.finish(figure, f"Training loss, as a running mean over {LOSS_WINDOW} steps.")
