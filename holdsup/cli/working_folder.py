"""The working folder may be a stranger's record. Python, Windows and some libraries would load what lies in it."""

import contextlib
import importlib
import os

from holdsup.environment import set_own_variable
from holdsup.errors import HoldsupError
from holdsup.templates import TEMPLATES

NUMBA_SETTINGS = ".numba_config.yaml"  # read at each compilation; it can name a cache of pickles
MATPLOTLIB_SETTINGS = "matplotlibrc"  # read on import, and some versions evaluate parts of it


def ignore_working_folder() -> None:
    """Keep a command that computes from loading anything in the working folder.

    This changes the whole process, so the library leaves it to its caller.
    """
    set_own_variable("PYTHONSAFEPATH", "1")  # for the helper processes that libraries start with `python -c`
    set_own_variable("NoDefaultCurrentDirectoryInExePath", "1")  # Windows looks here first for programs
    if os.path.lexists(NUMBA_SETTINGS):
        raise HoldsupError("numba would obey this file", "Remove it, and set NUMBA_ variables instead.", NUMBA_SETTINGS)
    if os.path.lexists(MATPLOTLIB_SETTINGS):
        with contextlib.chdir(TEMPLATES):
            importlib.import_module("matplotlib")
