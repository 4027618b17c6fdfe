"""The method `pretrain`: one training run on a corpus of known exposure."""

from pathlib import Path

import pandas as pd

from holdsup.engine.methods.training import figures
from holdsup.engine.methods.training.corpus import build_corpus
from holdsup.engine.methods.training.runs import train_and_save
from holdsup.engine.methods.training.spec import PretrainConfig
from holdsup.engine.models.loading import device_name, pick_device
from holdsup.metrics import Metric
from holdsup.progress import progress
from holdsup.results import Result

LOSS_WINDOW = 50  # steps over which the loss is averaged


def run_pretrain(config: PretrainConfig, work: Path) -> Result:
    """Train a model, and leave the run in `work`/outputs. An interrupted run resumes."""
    corpus = build_corpus(config)
    folder = work / "outputs"
    steps = len(corpus.rows) // config.rows_per_step
    with progress("pretrain", steps) as advance:
        finished = train_and_save(
            config, corpus, folder, resume_file=work / "state.pt", checkpoints=config.checkpoints, advance=advance
        )

    curve = pd.DataFrame({"step": range(1, steps + 1), "loss": finished.losses})
    exposures = pd.DataFrame(
        {
            "relation": [relation.name for relation in corpus.relations],
            "facts": [len(relation.facts) for relation in corpus.relations],
            "exposure": corpus.exposures,
        }
    )
    metrics = {
        "steps": Metric.of(steps),
        "tokens": Metric.of(corpus.rows.size),
        "parameters": Metric.of(finished.parameters),
        "loss": Metric.of(curve.loss.tail(LOSS_WINDOW).mean()),
    }
    return Result(
        metrics=metrics,
        facets={"model": finished.run.name, "model_fingerprint": finished.fingerprint, "layout": config.layout},
        tables={"exposures": exposures, "loss": curve},
        figures={"loss": figures.draw_loss(curve, finished.run.steps, LOSS_WINDOW)},
        device=device_name(pick_device(config.device)),
        outputs=folder,
    )
