"""Printing what a dry run expects a study to cost."""

from holdsup.cli.output import print_line
from holdsup.engine.spec import Estimate
from holdsup.progress import format_duration

INDENT = " " * 25  # to stand under the name of the step
BYTE_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")
OPERATION_UNITS = ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP")


def print_step_estimate(estimate: Estimate) -> None:
    """Print a step's estimate and its notes, under the step's own line."""
    for line in ["; ".join(_phrases(estimate)), *estimate.get("notes", [])]:
        print_line(INDENT, line)


def print_total_estimate(total: Estimate) -> None:
    """Print the sum of the steps' estimates."""
    print_line("\nRoughly, for the steps that have an estimate:")
    for phrase in _phrases(total):
        print_line("  ", phrase)


def _phrases(estimate: Estimate) -> list[str]:
    phrases = []
    if download_bytes := sum(estimate.get("downloads", {}).values()):
        phrases.append(f"{_with_unit(download_bytes, BYTE_UNITS)} to download")
    if read_bytes := estimate.get("read_bytes"):
        phrases.append(f"{_with_unit(read_bytes, BYTE_UNITS)} to read")
    if memory_bytes := estimate.get("memory_bytes"):
        phrases.append(f"{_with_unit(memory_bytes, BYTE_UNITS)} of memory")
    if operations := estimate.get("operations"):
        phrases.append(_with_unit(operations, OPERATION_UNITS))
    if requests := estimate.get("requests"):
        phrases.append(f"{requests:,} requests")
    if "gpu_seconds" in estimate:
        on_cpu = format_duration(estimate.get("seconds", 0))
        phrases.append(f"{on_cpu} on this CPU, or at best {format_duration(estimate['gpu_seconds'])} with one A100")
    elif "seconds" in estimate:
        phrases.append(format_duration(estimate["seconds"]))
    return phrases


def _with_unit(amount: float, units: tuple[str, ...]) -> str:
    """Write an amount to two figures, in the largest unit that it reaches. Each unit is 1,000 of the one before."""
    amount = float(f"{amount:.2g}")
    power = 0
    while amount >= 1000 and power < len(units) - 1:
        amount /= 1000
        power += 1
    return f"{amount:g} {units[power]}"
