"""The figures of `pretrain` and `intervene`."""

import pandas as pd

from holdsup.engine import plots
from holdsup.results import Figure

CURVE_POINTS = 400  # a longer loss curve is thinned to about this many


def draw_loss(curve: pd.DataFrame, checkpoint_steps: list[int], window: int) -> Figure:
    """Draw the training loss as a running mean over `window` steps, and mark the checkpoints on it."""
    smoothed = curve.loss.rolling(window, min_periods=1).mean()
    stride = max(1, len(curve) // CURVE_POINTS)
    checkpoint_rows = [step - 1 for step in checkpoint_steps]  # steps count from 1
    with plots.canvas(width=6, height=2.8) as (figure, (axes,)):
        axes.plot(curve.step[::stride], smoothed[::stride])
        axes.plot(checkpoint_steps, smoothed[checkpoint_rows], "o", label="checkpoint")
        axes.set(xlabel="step", ylabel="training loss")
        axes.legend()
        return plots.render_svg(figure, f"Training loss, as a running mean over {window} steps.")


def draw_doses(scores: pd.DataFrame) -> Figure:
    """Draw the treated and untreated relations' scores against the dose, with a line for each seed."""
    doses = sorted(set(scores.dose))
    treated = scores[scores.treated]
    untreated = scores[~scores.treated]
    panel_contents = {
        "treated: hard causality": (treated, "hard_causality"),
        "treated: accuracy": (treated, "accuracy"),
        "untreated: hard causality": (untreated, "hard_causality"),
    }
    x = range(len(doses))
    with plots.canvas(width=7.6, height=2.9, panels=len(panel_contents), sharey=True) as (figure, panels):
        for axes, (title, (rows, score)) in zip(panels, panel_contents.items(), strict=True):
            table = rows.groupby(["dose", "seed"])[score].mean().unstack().reindex(doses)  # [doses, seeds]
            floors = rows.groupby("dose")[f"{score}_floor"].mean().reindex(doses)
            axes.plot(x, table.to_numpy(), color=plots.LIGHT_GREY, linewidth=0.8, marker=".")
            axes.plot(x, table.mean(axis=1).to_numpy(), "o-", color="C0", linewidth=2)
            axes.plot(x, floors.to_numpy(), "--", color=plots.DARK_GREY, linewidth=1)
            axes.set_xticks(x, [f"{dose:,}" for dose in doses])
            axes.set(title=title, xlabel="statements of each treated fact", ylim=plots.SHARE_LIMITS)
        return plots.render_svg(
            figure, "Each thin line is a seed, the thick one their mean, and the dashed one the floor."
        )
