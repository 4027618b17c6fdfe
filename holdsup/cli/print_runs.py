"""Printing the steps of a study, and the differences that a rerun made."""

from typing import TYPE_CHECKING

from holdsup.cli.output import bold, coloured, print_heading, print_line, print_table
from holdsup.cli.print_estimates import print_step_estimate
from holdsup.metrics import Metric, format_number

if TYPE_CHECKING:
    from holdsup.engine.pipeline.differences import Difference, Rerun
    from holdsup.engine.pipeline.rerun import Refresh
    from holdsup.engine.pipeline.studies.log import StepReport


def print_step(step: "StepReport") -> None:
    """Print a line on one step of a study."""
    remarks = [step.step]
    if step.action == "compute":
        remarks.append(step.why)
    effects = {"supersedes": step.superseded, "attaches to": step.attached, "stays detached from": step.left_detached}
    remarks += [f"{effect} {', '.join(names)}" for effect, names in effects.items() if names]
    action = step.action.ljust(len("computed"))
    print_line(action if step.action == "stored" else bold(action), f"  {step.id or '':13}  ", "; ".join(remarks))
    if step.estimate:
        print_step_estimate(step.estimate)


def print_refresh(refresh: "Refresh") -> None:
    """Print what moved, what is still stale, and which verdicts changed."""
    if not refresh.reruns and not refresh.left:
        print_line("Nothing is stale.")
        return
    for rerun in refresh.reruns:
        print_rerun(rerun, only_moved=True)
    if refresh.left:
        print_heading("Still stale")
        print_table([(entry.id, entry.why) for entry in refresh.left], indent="  ")
    print_heading("Verdicts")
    rows = [(change.code, coloured(change.before), "→", coloured(change.after)) for change in refresh.verdicts]
    print_table(rows, indent="  ", if_empty="  None changed.")
    if codes := refresh.still_waiting:
        print_line(f"  Still waiting: {', '.join(codes)}. `holdsup check {codes[0]}` says why.")


def print_rerun(rerun: "Rerun", only_moved: bool = False) -> None:
    """Print each metric before and after, or only those that moved."""
    heading = f" supersedes {rerun.old.id} ({rerun.entry.kind})"
    differences = [each for each in rerun.differences if each.before != each.after or not only_moved]
    if not differences:
        print_line(bold(rerun.entry.id), heading, ", and no metric moved")
        return
    print_line(bold(rerun.entry.id), heading)
    rows = [("metric", "before", "after", "difference")]
    for difference in differences:
        rows.append((difference.metric, _value(difference.before), _value(difference.after), _change(difference)))
    print_table(rows, indent="  ")


def _value(metric: Metric | None) -> str:
    return "absent" if metric is None else format_number(metric.value)


def _change(difference: "Difference") -> str:
    if difference.before == difference.after:
        return "same"
    return "changed" if difference.change is None else f"{difference.change:+.3g}"
