import os

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the models are tiny, and the tests run side by side
os.environ |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_COUNT": "2"}
os.environ |= {"GIT_CONFIG_KEY_0": "user.name", "GIT_CONFIG_VALUE_0": "Tester"}
os.environ |= {"GIT_CONFIG_KEY_1": "user.email", "GIT_CONFIG_VALUE_1": "tester@example.org"}

import pytest
from hypothesis import HealthCheck, settings

from holdsup.records import Record

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_approvals_of_this_user(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "APPDATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture(autouse=True)
def scripts_find_their_modules(monkeypatch):
    """Take back what a command that an earlier test ran in this process set for itself."""
    monkeypatch.delenv("PYTHONSAFEPATH", raising=False)


@pytest.fixture
def record(tmp_path, monkeypatch):
    """An empty record, which is also the working folder."""
    made = Record.init(tmp_path / "record")
    monkeypatch.chdir(made.root)
    return made
