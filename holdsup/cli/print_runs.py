"""Printing the steps of a study, and the differences that a rerun made."""

from typing import TYPE_CHECKING

from holdsup.cli.output import bold, print_line, print_table
from holdsup.metrics import Metric, format_number

if TYPE_CHECKING:
    from holdsup.engine.pipeline.rerun import Difference, Rerun
    from holdsup.engine.pipeline.study_log import StepReport


def print_step(step: "StepReport") -> None:
    """Print a line on one step of a study."""
    remarks = [step.step]
    if step.action == "compute":
        remarks.append(step.why)
    effects = {"supersedes": step.superseded, "attaches to": step.attached, "stays detached from": step.left_detached}
    remarks += [f"{effect} {', '.join(names)}" for effect, names in effects.items() if names]
    action = step.action.ljust(len("computed"))
    print_line(action if step.action == "stored" else bold(action), f"  {step.id or '':13}  ", "; ".join(remarks))


def print_rerun(rerun: "Rerun") -> None:
    """Print each metric before and after."""
    print_line(bold(rerun.entry.id), f" supersedes {rerun.old.id} ({rerun.entry.kind})")
    rows = [("metric", "before", "after", "difference")]
    for difference in rerun.differences:
        rows.append((difference.metric, _value(difference.before), _value(difference.after), _change(difference)))
    print_table(rows, indent="  ")


def _value(metric: Metric | None) -> str:
    return "absent" if metric is None else format_number(metric.value)


def _change(difference: "Difference") -> str:
    if difference.before == difference.after:
        return "same"
    return "changed" if difference.change is None else f"{difference.change:+.3g}"
