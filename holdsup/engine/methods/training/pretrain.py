"""One training run on a corpus of known exposure."""

from pathlib import Path

import pandas as pd

from holdsup.engine import plots
from holdsup.engine.methods.training.corpus import write_corpus
from holdsup.engine.methods.training.runs import train_run
from holdsup.engine.methods.training.spec import PretrainConfig
from holdsup.engine.models.loading import device_name, pick_device
from holdsup.metrics import Metric
from holdsup.progress import progress
from holdsup.results import Figure, Result

LOSS_WINDOW = 50


def run_pretrain(config: PretrainConfig, work: Path) -> Result:
    """Train, leaving the run in `work`/outputs. An interrupted run resumes."""
    corpus, folder = write_corpus(config), work / "outputs"
    steps = len(corpus.rows) // config.rows_per_step
    with progress("pretrain", steps) as advance:
        run, weights, parameters, losses = train_run(
            config, corpus, folder, work / "state.pt", config.checkpoints, advance
        )
    curve = pd.DataFrame({"step": range(1, steps + 1), "loss": losses})
    exposures = pd.DataFrame(
        [(r.name, len(r.facts), n) for r, n in zip(corpus.relations, corpus.exposures, strict=True)],
        columns=["relation", "facts", "exposure"],
    )
    totals = {"steps": steps, "tokens": corpus.rows.size, "parameters": parameters}
    totals["loss"] = curve.loss.tail(LOSS_WINDOW).mean()
    return Result(
        {name: Metric.of(value) for name, value in totals.items()},
        {"model": run.name, "model_fingerprint": weights, "layout": config.layout},
        {"exposures": exposures, "loss": curve},
        {"loss": _draw(curve, run.steps)},
        device=device_name(pick_device(config.device)),
        outputs=folder,
    )


def _draw(curve: pd.DataFrame, marks: list[int]) -> Figure:
    smooth = curve.loss.rolling(LOSS_WINDOW, min_periods=1).mean()
    every = max(1, len(curve) // 400)
    with plots.canvas(6, 2.8) as (figure, (axes,)):
        axes.plot(curve.step[::every], smooth[::every])
        axes.plot(marks, smooth[[mark - 1 for mark in marks]], "o", label="checkpoint")
        axes.set(xlabel="step", ylabel="training loss")
        axes.legend()
        return plots.finish(figure, f"Training loss, as a running mean over {LOSS_WINDOW} steps.")
