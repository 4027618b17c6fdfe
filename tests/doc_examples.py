"""Running the fenced blocks of a page of the manual, from top to bottom, as its reader would.

The words after a block's opening fence say what it is:

    console                   commands after `$ `, each with what it prints; a line `...` stands for any lines
    sh                        commands that must succeed
    LANGUAGE file=PATH        a file, which is written; with `append=PATH` it is added to one
    yaml header=CODE          a part of a theory's front matter; the theory is written, and must pass lint
    sql                       a query of the record's graph, which must find a row
    LANGUAGE not-run=REASON   it is only parsed, by the real command line or schema
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from click.testing import CliRunner
from support import REPOSITORY

from holdsup.cli import main
from holdsup.records import Record

FENCE = re.compile(r"^(?P<indent> *)(?P<fence>`{3,}|~{3,})(?P<info>.*)\n(?P<text>(?s:.*?))^ *(?P=fence)$", re.MULTILINE)
ID = re.compile(r"ev-[0-9a-f]{10}")
DATE = re.compile(r"20\d\d-\d\d-\d\d(?:[T ][\d:]+(?:Z|\+00:00| UTC)?)?")
COMMIT = re.compile(r"\([0-9a-f]{7}\)")
SHOWN_FOLDER = "/home/you"
NEEDS_A_SHELL = re.compile(r"[|&<>$*;\n]| (exec|run|rerun) ")  # a script prints to the real standard output


@dataclass
class Block:
    page: str
    line: int
    language: str
    settings: dict[str, str]
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page):
    """List the fenced blocks of a page, which is named by its path in the repository."""
    text = (REPOSITORY / page).read_text("utf-8")
    blocks = []
    for match in FENCE.finditer(text):
        language, *words = match["info"].split() or [""]
        settings = dict(word.partition("=")[::2] for word in words)
        body = re.sub(rf"(?m)^{match['indent']}", "", match["text"])
        blocks.append(Block(page, text.count("\n", 0, match.start()) + 1, language, settings, body))
    return blocks


def commands_in(block):
    """List a block's commands, each with the output that it shows. A line that ends in a backslash goes on."""
    if block.language == "console":
        return re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text)
    return [(command, "") for command in re.findall(r"(?m)^(?!#|$)((?:.*\\\n)*.*)", block.text)]


def comparable_lines(output):
    """Split an output into lines. Those that start with an id are sorted, since ids differ from run to run."""
    lines = [line.rstrip() for line in output.strip("\n").splitlines()]
    ordered = []
    for starts_with_id, run in groupby(lines, key=lambda line: bool(ID.match(line.lstrip()))):
        ordered += sorted(run, key=_masked if starts_with_id else lambda _: 0)
    return ordered


def _masked(line):
    return COMMIT.sub("COMMIT", DATE.sub("DATE", ID.sub("ID", line)))


def shows(shown, printed):
    """Say whether a page shows what a command printed."""
    lines = comparable_lines(shown)
    pattern = "".join(r"(?:.*\n)*" if line.strip() == "..." else re.escape(_masked(line)) + "\n" for line in lines)
    return bool(re.fullmatch(pattern, "".join(f"{_masked(line)}\n" for line in comparable_lines(printed))))


class Reader:
    """Follows one page in one folder."""

    def __init__(self, folder):
        self.top = folder.parent.resolve()
        self.folder = folder
        self.real_ids = {}  # by the id that the page shows

    def follow(self, block):
        if path := block.settings.get("file") or block.settings.get("append"):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            with open(self.folder / path, "w" if "file" in block.settings else "a", encoding="utf-8") as file:
                file.write(self._with_real_ids(block.text))
        elif code := block.settings.get("header"):
            with Record.open(self.folder) as record:
                (self.folder / f"record/theory.d/{code}.md").write_text(
                    f"---\nstatus: Proposed\n{block.text}---\n", "utf-8"
                )
                assert record.lint() == [], block
        elif block.language == "sql":
            with Record.open(self.folder) as record:
                assert record.state().graph.rows(block.text), block
        elif block.language == "sh":
            for command, _ in commands_in(block):
                exit_code, printed = self.run(command)
                assert exit_code == 0, f"{block}: {command}\n{printed}"
        else:
            assert block.language == "console", f"{block} is neither run nor parsed. See tests/doc_examples.py."
            for command, shown in commands_in(block):
                _, printed = self.run(command)
                self.compare(block, command, shown, printed)

    def compare(self, block, command, shown, printed):
        assert shows(shown, printed), f"{block}: {command}\nThe page shows:\n{shown}\nIt printed:\n{printed}"
        self.learn_ids(shown, printed)

    def learn_ids(self, shown, printed):
        """Pair each id that the page shows for the first time with the next new one that was printed."""
        new_shown = [id for id in _ids_in(shown) if id not in self.real_ids]
        new_real = [id for id in _ids_in(printed) if id not in self.real_ids.values()]
        self.real_ids.update(zip(new_shown, new_real, strict=False))

    def run(self, command):
        """Run a command, and return its exit code and what it printed."""
        command = self._with_real_ids(command).replace("\\\n", "")
        program, *words = shlex.split(re.sub(r"  +#.*", "", command))
        if program == "cd":
            self.folder = self.folder / words[0]
            return 0, ""
        if program == "holdsup" and not NEEDS_A_SHELL.search(command):  # this saves loading torch again and again
            with contextlib.chdir(self.folder):
                result = CliRunner().invoke(main, words, catch_exceptions=False, prog_name="holdsup")
            return result.exit_code, self._as_on_any_machine(result.output)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1 </dev/null\n{command}"],
            cwd=self.folder,
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        return done.returncode, self._as_on_any_machine(done.stdout)

    def _with_real_ids(self, text):
        return ID.sub(lambda match: self.real_ids.get(match[0], match[0]), text)

    def _as_on_any_machine(self, printed):
        return printed.replace(str(self.top), SHOWN_FOLDER).replace("Python's audit hook", "strace")


def _ids_in(output):
    return list(dict.fromkeys(ID.findall("\n".join(comparable_lines(output)))))
