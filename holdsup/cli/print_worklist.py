"""Printing the worklist so that it fits a terminal."""

import shutil

from holdsup.cli.output import bold, print_line, shorten
from holdsup.records.reports.tasks import SECTION_TITLES, Task, Worklist

DEFAULT_SCREEN = (120, 40)  # columns and lines, where the output is no terminal
LINES_PER_TASK = 2
LINES_AROUND = 2  # the closing remark, and the shell's prompt
MIN_TEXT_LENGTH = 24


def print_worklist(worklist: Worklist, fit_screen: bool) -> None:
    """Print each section, with two lines for a task. Unless it must fit the screen, no reason is cut short."""
    columns, lines = shutil.get_terminal_size(DEFAULT_SCREEN)
    sections = {name: tasks for name, tasks in worklist.sections.items() if tasks}
    if fit_screen:
        sections = _share_room(sections, room=(lines - LINES_AROUND - len(sections)) // LINES_PER_TASK)
    for name, tasks in sections.items():
        total = worklist.totals[name]
        count = f"{total:,}" if len(tasks) == total else f"{len(tasks):,} of {total:,}"
        print_line(bold(f"{SECTION_TITLES[name]} ({count})"))
        for task in tasks:
            _print_task(task, columns, fit_screen)
    if not sections:
        print_line("Nothing is broken, undecided or in tension.")
    elif sum(map(len, sections.values())) < sum(worklist.totals.values()):
        print_line("--limit N shows more, with whole reasons. --tag and --scheme narrow the list.")


def _share_room(sections: dict[str, list[Task]], room: int) -> dict[str, list[Task]]:
    """Give each section its first task, then each its second, and so on while there is room."""
    turns = [(rank, name) for name, tasks in sections.items() for rank in range(min(len(tasks), max(room, 1)))]
    turns.sort(key=lambda turn: turn[0])
    taken = [name for _, name in turns[: max(room, len(sections))]]
    return {name: tasks[: taken.count(name)] for name, tasks in sections.items()}


def _print_task(task: Task, columns: int, cut_reason: bool) -> None:
    facts = f"  ({'; '.join(_facts(task))})  "
    room_for_title = columns - len(f"  {task.code}{facts}")
    title = shorten(task.title, room_for_title) if room_for_title > 1 else ""
    print_line("  ", bold(task.code), f"{facts}{title}".rstrip())
    command = f"  → {task.command}"
    indent = " " * 4
    room_for_reason = max(columns - len(indent + command), MIN_TEXT_LENGTH)
    print_line(indent, shorten(task.reason, room_for_reason if cut_reason else len(task.reason)), command)


def _facts(task: Task) -> list[str]:
    facts = [shorten(task.status, MIN_TEXT_LENGTH) or "no status"]
    if task.dependants:
        facts.append(f"{task.dependants:,} {'rests' if task.dependants == 1 else 'rest'} on it")
    if task.holds_back:
        first, *others = task.holds_back
        facts.append(f"alone holds back {first}" + (f" and {len(others):,} more" if others else ""))
    return facts
