"""The working folder may be a stranger's record. Python, Windows and some libraries would load what lies in it."""

import contextlib
import importlib
import os

from holdsup.errors import HoldsupError
from holdsup.templates import TEMPLATES


def ignore_working_folder() -> None:
    """For a command that computes. It changes the whole process, so the library leaves this to its caller."""
    os.environ["PYTHONSAFEPATH"] = "1"  # for the helper processes that libraries start with `python -c`
    os.environ["NoDefaultCurrentDirectoryInExePath"] = "1"  # noqa: SIM112  # Windows looks here first for programs
    if os.path.lexists(name := ".numba_config.yaml"):  # read at each compilation; it can name a cache of pickles
        raise HoldsupError("numba would obey this file", "Remove it, and set NUMBA_ variables instead.", name)
    if os.path.lexists("matplotlibrc"):  # read on import, and some versions evaluate parts of it
        with contextlib.chdir(TEMPLATES):
            importlib.import_module("matplotlib")
