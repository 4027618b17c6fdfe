"""The user's own environment, kept apart from what we set for ourselves; and finding programs in it safely."""

import os
import re

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL", re.IGNORECASE)
MIN_SECRET_LENGTH = 8

_original_values: dict[str, str | None] = {}


def set_own_variable(name: str, value: str) -> None:
    """Set an environment variable for this process and its helpers, but not for the user's scripts."""
    if os.environ.get(name) != value:
        _original_values[name] = os.environ.get(name)
        os.environ[name] = value


def let_idle_threads_sleep() -> None:
    """Make OpenMP's threads sleep when they have nothing to do. It reads this once, when torch is imported.

    By default they spin for milliseconds at the end of each operation. On shared cores, that takes the very time that
    the thread they wait for needs. A spin of microseconds still saves most wake-ups.
    """
    settings = {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": "1000"}
    if not any(name in os.environ for name in settings):
        for name, value in settings.items():
            set_own_variable(name, value)


def user_environment() -> dict[str, str]:
    """Return the environment as the user gave it."""
    environment = dict(os.environ)
    for name, value in _original_values.items():
        environment.pop(name, None)
        if value is not None:
            environment[name] = value
    return environment


def is_secret(name: str, value: str) -> bool:
    """Say whether a variable looks like a key, a token or a password."""
    return bool(_SECRET_NAME.search(name)) and len(value) >= MIN_SECRET_LENGTH


def find_tool(name: str) -> str | None:
    """Find one of our tools on the PATH, and never in the working folder, which may be a stranger's record."""
    file_name = f"{name}.exe" if os.name == "nt" else name
    for folder in os.get_exec_path():
        program = os.path.join(folder, file_name)
        if os.path.isabs(folder) and os.path.isfile(program):
            return program
    return None
