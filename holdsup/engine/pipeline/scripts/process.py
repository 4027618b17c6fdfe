"""Running a command to its end: showing its output, keeping the last of it, and stopping all of it when asked."""

import codecs
import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple, TextIO, cast

TAIL_CHARACTERS = 4000
TAIL_LINES = 40
GRACE_SECONDS = 3  # for a script to end by itself after Ctrl-C


class Console(NamedTuple):
    """Where a command's output is shown."""

    stdout: TextIO
    stderr: TextIO
    prefix: str = ""  # starts each line, where several commands share the streams


class Finished(NamedTuple):
    """How a command ended."""

    exit_code: int  # negative for a signal
    tail: str  # the last lines of both of its streams


class ProcessGroup:
    """The commands that one call starts, so that an interruption can stop them all."""

    def __init__(self) -> None:
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._stopped = False

    def run(self, arguments: list[str], folder: Path, environment: dict[str, str], console: Console) -> Finished:
        """Run a command, and wait for it and for all that it started."""
        with self._lock:
            if self._stopped:
                raise KeyboardInterrupt
            process = subprocess.Popen(
                arguments,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,  # what came this way would be an input that we cannot watch
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # so that its children can be stopped with it
            )
            self._running.add(process)
        tail = _Tail()
        copiers = [
            threading.Thread(target=_copy_output, args=(pipe, stream, console.prefix, tail.add), daemon=True)
            for pipe, stream in ((process.stdout, console.stdout), (process.stderr, console.stderr))
        ]
        try:
            for copier in copiers:
                copier.start()
            for copier in copiers:
                copier.join()
            return Finished(process.wait(), tail.lines())
        except BaseException:
            _stop(process)
            raise
        finally:
            self._running.discard(process)

    def stop(self) -> None:
        """Stop every command that is running, and start no more."""
        with self._lock:
            self._stopped = True
        for process in list(self._running):
            _stop(process)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Interrupt a command and its children, and kill those that go on."""
    if os.name == "nt":
        process.kill()
        return
    try:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGINT)
            process.wait(GRACE_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _copy_output(pipe: object, stream: TextIO, prefix: str, keep: Callable[[str], None]) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    at_line_start = True
    unfinished_line = ""  # held back from the tail, so that the two streams mix only between lines
    with cast(BufferedReader, pipe) as source:
        while chunk := source.read1():
            text = decoder.decode(chunk)
            lines_ended, newline, unfinished_line = (unfinished_line + text).rpartition("\n")
            keep(lines_ended + newline)
            unfinished_line = unfinished_line[-TAIL_CHARACTERS:]
            if prefix and text:
                lines = text.splitlines(keepends=True)
                text = (prefix if at_line_start else "") + prefix.join(lines)
                at_line_start = text.endswith(("\n", "\r"))
            with contextlib.suppress(OSError, ValueError):  # a closed stream of ours must not block the command
                stream.write(text)
                stream.flush()
    if unfinished_line:
        keep(f"{unfinished_line}\n")


class _Tail:
    """The end of a command's output."""

    def __init__(self) -> None:
        self._text = ""
        self._was_cut = False
        self._lock = threading.Lock()

    def add(self, text: str) -> None:
        with self._lock:
            self._text += text
            if len(self._text) > TAIL_CHARACTERS:
                self._text = self._text[-TAIL_CHARACTERS:]
                self._was_cut = True

    def lines(self) -> str:
        """Return the last whole lines. Of a line that a progress bar wrote over, only the last state is kept."""
        lines = [line.rstrip().rpartition("\r")[2] for line in self._text.rstrip().split("\n")]
        if self._was_cut and len(lines) > 1:
            del lines[0]
        return "\n".join(lines[-TAIL_LINES:])
