"""Kills, crowds, full disks, merges and clones."""

import multiprocessing
import os
import random
import shutil
import signal
import time

import pytest
from support import REPOSITORY, attached, commit, files_of, git, holdsup, holdsup_json, theory, write

from holdsup.errors import HoldsupError
from holdsup.records import Record

GOOD = {"evidence": "probe", "expect": "auc > 0.8"}
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def keep_writing(root, name, times, pipe):
    record = Record.open(root)
    for number in range(times):
        entry = attached(
            record, {"auc": 0.9, "n": number}, facets={"writer": name}, figures={"plot": root / "plot.svg"}
        )
        pipe.send(entry.id)


def start(record, name, times):
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=keep_writing, args=(record.root, name, times, theirs))
    child.start()
    theirs.close()
    return child, ours


def heard(pipe):
    try:
        while True:
            yield pipe.recv()
    except (EOFError, OSError):
        pipe.close()


def assert_whole(record, acknowledged):
    listed = {entry["id"]: entry for entry in holdsup_json("list", "--evidence")["evidence"]}
    assert {entry["state"] for entry in listed.values()} == {"current"}
    assert all(listed[name]["attached"] == ["THEORY-001"] for name in acknowledged)
    for words in (["lint"], ["check", "THEORY-001"], ["search", "about"], ["show", "THEORY-001"], ["graph"]):
        holdsup(*words)


@pytest.fixture
def ready(record):
    theory(record, GOOD)
    (record.root / "plot.svg").write_text("<svg>" + " " * 20_000 + "</svg>")
    attached(record, {"auc": 0.9})
    record.items()
    return record


@forks
def test_killed_at_200_random_moments(ready):
    rng, acknowledged = random.Random(0), []
    for round in range(200):
        child, pipe = start(ready, f"w{round}", 1000)
        began = time.monotonic()
        acknowledged.append(pipe.recv())
        time.sleep(rng.uniform(0, time.monotonic() - began))  # somewhere within the next write
        os.kill(child.pid, signal.SIGKILL)
        child.join()
        acknowledged += heard(pipe)
    assert_whole(ready, acknowledged)


@forks
def test_eight_writers_at_once(ready):
    shutil.rmtree(ready.cache)
    writers = [start(ready, f"w{n}", 8) for n in range(8)]
    acknowledged = [name for _, pipe in writers for name in heard(pipe)]
    assert len(set(acknowledged)) == 64
    assert_whole(ready, acknowledged)


@forks
@pytest.mark.parametrize("room", [0, 100, 700, 5000, 30_000])
def test_a_disk_with_no_more_room(ready, room):
    """A limit on file size fails writes partway, as a full disk does, and needs no privileges."""
    import resource

    def cramped():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        record = Record.open(ready.root)
        try:
            attached(record, {"auc": 0.95}, figures={"plot": "plot.svg"})
            assert room == 30_000
        except HoldsupError as error:
            assert "free space" in str(error)
        assert record.check("THEORY-001").verdict == "met"
        assert record.search("another")

    write(ready, "LIT-001", title="Another")  # so that the graph must be updated too
    child = multiprocessing.get_context("fork").Process(target=cramped)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert not list(ready.root.rglob(".tmp-*"))
    assert_whole(ready, [])


def test_branches_merge_and_every_clone_agrees(record, tmp_path):
    import pandas as pd

    root = record.root
    (root / ".gitignore").write_text("*.parquet\nlog/\n*.svg\nbig.txt\n")
    (root / "probe.py").write_text("a\nb\n")
    (root / "big.txt").write_text("ignored")
    theory(record, GOOD | {"at_least": 2})
    git(root, "init", "-qb", "main")
    commit(root)
    for branch, auc in (("one", 0.9), ("two", 0.95)):
        git(root, "checkout", "-qb", branch, "main")
        attached(record, {"auc": auc}, inputs=["probe.py", "big.txt"], tables={"rows": pd.DataFrame({"a": [1]})})
        attached(record, {"auc": 0.99})
        commit(root)
    git(root, "merge", "-q", "one", "-m", "Merge")
    git(tmp_path, "-c", "core.autocrlf=true", "clone", "-q", root, "clone")
    assert b"\r\n" in (tmp_path / "clone/probe.py").read_bytes()
    assert not git(root, "status", "--porcelain")
    here = holdsup_json("check", "THEORY-001")
    assert here == holdsup_json("-C", tmp_path / "clone", "check", "THEORY-001")
    assert len(here["items"][0]["clauses"][0]["entries"]) == 4


def test_a_merge_keeps_what_either_branch_must_not_lose(record):
    root = record.root
    theory(record, GOOD, code="THEORY-tmpk5car")
    theory(record, GOOD, code="THEORY-002")
    old = attached(record, {"auc": 0.9}, target="THEORY-tmpk5car")
    git(root, "init", "-qb", "main")
    commit(root)
    git(root, "checkout", "-qb", "one")
    record.add_evidence("probe", {"auc": 0.1}, supersedes=old.id)
    commit(root)
    git(root, "checkout", "-q", "main")
    record.attach(old.id, "THEORY-002")
    path = root / "record/theory.d/THEORY-tmpk5car.md"
    path.with_name("THEORY-003.md").write_text(
        path.read_text("utf-8").replace("status:", "formerly: THEORY-tmpk5car\nstatus:")
    )
    path.unlink()
    commit(root)
    git(root, "merge", "-q", "one", "-m", "Merge")
    assert [record.check(code).verdict for code in ("THEORY-002", "THEORY-003")] == ["unmet", "unmet"]


def test_a_record_stored_in_format_1_opens_whole(tmp_path):
    """tests/stored/format-1 is never regenerated: every later release must read it as it is."""
    root = shutil.copytree(REPOSITORY / "tests/stored/format-1", tmp_path / "record")
    before, record = files_of(root), Record.open(root)
    assert {report.code: report.verdict for report in record.check_all().items} == {
        "THEORY-001": "met",
        "THEORY-002": "unmet",
        "THEORY-003": "met",
    }
    assert sorted((entry["kind"], entry["state"]) for entry in record.evidence()) == [
        ("count", "current"),
        ("probe", "current"),
        ("probe", "current"),
        ("probe", "retracted"),
        ("probe", "superseded"),
    ]
    assert set(record.state().graph.frame("SELECT act FROM acts").act) == {
        "attach",
        "detach",
        "supersede",
        "retract",
        "accept",
        "review",
        "promote",
        "step",
    }
    count = record.entry(record.evidence("count")[0]["id"])
    assert count.table("pairs").units.tolist() == [2, 0]
    assert count.metrics["mentions"].value == 5
    assert record.check("THEORY-001").promoted
    assert not record.lint()
    assert record.render(tmp_path / "site").files > 20
    assert files_of(root) == before


@pytest.mark.parametrize(
    ("changed", "stale_kinds"),
    [
        ("unrelated.txt", []),
        ("make.py", ["make", "probe", "probe"]),
        ("override.txt", ["make", "probe", "probe"]),
        ("data/b.txt", ["make", "probe", "probe", "mine"]),
        ("copy.txt", ["mine"]),
    ],
)
def test_a_record_stored_in_format_2_opens_whole(tmp_path, changed, stale_kinds):
    """tests/stored/format-2 is never regenerated either."""
    record = Record.open(shutil.copytree(REPOSITORY / "tests/stored/format-2", tmp_path / "record"))
    assert record.check("THEORY-001").verdict == "met"
    assert not record.lint()
    assert len(list(record.render(tmp_path / "site").home.parent.glob("media/*.png"))) == 2
    (record.root / changed).write_text("4")
    assert [entry["kind"] for entry in record.evidence() if entry["state"] == "stale"] == stale_kinds
