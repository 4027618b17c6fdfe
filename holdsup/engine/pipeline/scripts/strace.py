"""Finding what a run opens with strace, which sees programs in any language."""

import functools
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from holdsup.engine.pipeline.scripts.trace import Trace
from holdsup.environment import find_tool

CALLS = "?open,?creat,openat,?openat2,execve,?rename,?renameat,renameat2,?link,linkat,chdir,fchdir,getdents64"
OPTIONS = (
    "--follow-forks",
    "--seccomp-bpf",  # stop the run only at the calls that we ask for
    "--quiet=all",
    "--decode-fds=path",  # write the folder that each relative path starts from
    "--signal=none",
    "--status=successful,failed",  # write each call whole, on one line
    f"--trace={CALLS}",
)
# These hand the work to a process that is no child of theirs.
REMOTE_PROGRAMS = ("docker", "podman", "kubectl", "ssh", "srun", "sbatch", "qsub", "bsub", "ray")
MARKER = "/.holdsup-marker/"  # hook/sitecustomize.py tries to open names under this, to tell us what Python is doing
PROBE_SECONDS = 10
_LINE = re.compile(r"(?P<pid>\d+) +(?P<call>\w+)\((?P<arguments>.*)\) += (?P<result>-?\d+)(?P<rest>.*)")
# A path, after the folder that it starts from if the call has one. strace escapes quotes, < and > as in C.
_PATH = re.compile(r'(?:(?P<base>AT_FDCWD|\d+)<(?P<folder>[^>]*)>, )?"(?P<path>[^"\\]*(?:\\.[^"\\]*)*)"')
_DESCRIPTOR = re.compile(r"\d*<(?P<path>[^>]*)>")


@functools.cache
def find_strace() -> str | None:
    """Return the path of strace, if it is installed, is allowed to trace here, and is new enough."""
    program = find_tool("strace") if sys.platform == "linux" else None
    true = find_tool("true")
    if program is None or true is None:
        return None
    try:
        probe = subprocess.run([program, *OPTIONS, true], capture_output=True, timeout=PROBE_SECONDS, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return program if probe.returncode == 0 and b"execve(" in probe.stderr and _names_folders(probe.stderr) else None


def _names_folders(output: bytes) -> bool:
    """Say whether this strace names the working folder. Older ones write a bare AT_FDCWD."""
    return b"AT_FDCWD," not in output


def under_strace(strace: str, arguments: list[str], log: Path) -> list[str]:
    """Return the command that runs another under strace."""
    return [strace, *OPTIONS, "--output", str(log), "--", *arguments]


def read_strace_log(log: Path, start_folder: Path, trace: Trace) -> None:
    """Add to a trace what strace saw."""
    reader = _LogReader(trace, str(start_folder))
    with open(log, encoding="ascii", errors="surrogateescape") as lines:
        for line in lines:
            if call := _LINE.match(line):
                reader.add(call)
    reader.finish()


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return os.fsdecode(os.fsencode(text).decode("unicode_escape").encode("latin-1"))


class _LogReader:
    """Reads calls one at a time. Some calls do not name the working folder, and wait for one that does."""

    def __init__(self, trace: Trace, start_folder: str) -> None:
        self.trace = trace
        self.start_folder = start_folder
        self.folders: dict[str, str] = {}  # the working folder of each process, while it is known
        self.waiting: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)  # each call and its relative path
        self.searching: set[str] = set()  # the threads that are looking for a module
        self.listed: defaultdict[str, set[str]] = defaultdict(set)  # by each process, since it started its program

    def add(self, line: re.Match[str]) -> None:
        call = line["call"]
        pid = line["pid"]
        succeeded = not line["result"].startswith("-")
        if call.startswith(("open", "creat")):
            self._add_open(line, succeeded)
        elif not succeeded:
            return
        elif call == "getdents64":
            if pid not in self.searching and (descriptor := _DESCRIPTOR.match(line["arguments"])):
                self.listed[pid].add(_unescape(descriptor["path"]))
        elif call.endswith("chdir"):
            self._change_folder(pid, line["arguments"])
        elif paths := list(_PATH.finditer(line["arguments"])):
            if call == "execve":
                self.trace.listed |= self.listed.pop(pid, set())
            # A program is the first path of its call, and a new name is the last of its.
            path = paths[0] if call == "execve" else paths[-1]
            if absolute := self._absolute(pid, path):
                self._add_name(call, absolute)
            else:
                self.waiting[pid].append((call, _unescape(path["path"])))

    def _add_name(self, call: str, path: str) -> None:
        if call != "execve":
            self.trace.note_write(path)
            return
        self.trace.note_read(path)
        if os.path.basename(path) in REMOTE_PROGRAMS:
            self.trace.blind_spots.add(f"{os.path.basename(path)} ran")

    def _add_open(self, line: re.Match[str], succeeded: bool) -> None:
        named = _PATH.match(line["arguments"])
        if named is None:
            return
        if named["path"].startswith(MARKER):
            self._add_marker(line["pid"], named["path"].removeprefix(MARKER))
            return
        path = self._absolute(line["pid"], named)
        if path is None and (descriptor := _DESCRIPTOR.match(line["rest"])):
            path = _unescape(descriptor["path"])
        flags = line["arguments"][named.end() :]
        if path is None or line["pid"] in self.searching:
            return
        if not succeeded:
            if "ENOENT" in line["rest"]:
                self.trace.note_missing(path)
        elif "O_DIRECTORY" in flags or "O_PATH" in flags or "O_TMPFILE" in flags:
            return
        elif "O_APPEND" in flags and "O_WRONLY" in flags and "O_TRUNC" not in flags:
            self.trace.note_append(path)
        elif line["call"] == "creat" or "O_WRONLY" in flags or "O_TRUNC" in flags or "O_EXCL" in flags:
            self.trace.note_write(path)
        elif "O_RDWR" in flags:
            self.trace.note_update(path)
        else:
            self.trace.note_read(path)

    def _add_marker(self, pid: str, name: str) -> None:
        if name == "search-begins":
            self.searching.add(pid)
        elif name == "search-ends":
            self.searching.discard(pid)
        elif name == "python-started":
            self.listed.pop(pid, None)

    def _absolute(self, pid: str, named: re.Match[str]) -> str | None:
        """Return a call's path as an absolute one, or None while its process's folder is not known."""
        path = _unescape(named["path"])
        folder = _unescape(named["folder"]) if named["base"] else self.folders.get(pid)
        if named["base"] == "AT_FDCWD" and folder:
            self._set_folder(pid, folder)
        if os.path.isabs(path):
            return path
        return os.path.join(folder, path) if folder else None

    def _set_folder(self, pid: str, folder: str) -> None:
        self.folders[pid] = folder
        for call, path in self.waiting.pop(pid, ()):
            self._add_name(call, os.path.join(folder, path))

    def _change_folder(self, pid: str, arguments: str) -> None:
        named = _PATH.match(arguments)
        if folder := named and self._absolute(pid, named):
            self.folders[pid] = folder
        else:
            self.folders.pop(pid, None)

    def finish(self) -> None:
        self.trace.listed.update(*self.listed.values())
        for pid in list(self.waiting):
            self._set_folder(pid, self.start_folder)
