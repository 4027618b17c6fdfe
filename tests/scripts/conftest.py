import os

import pytest

from holdsup.engine.pipeline.scripts.strace import find_strace


@pytest.fixture
def with_strace():
    if not find_strace():
        assert not os.environ.get("CI"), "strace must work in CI"
        pytest.skip("strace does not work here")


@pytest.fixture
def with_hook(monkeypatch):
    monkeypatch.setenv("HOLDSUP_TRACER", "python")


@pytest.fixture(params=["with_strace", "with_hook"])
def tracer(request):
    """Run a test once under each tracer."""
    request.getfixturevalue(request.param)
    return request.param
