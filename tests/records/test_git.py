"""What we ask git, in every sort of folder."""

import os

import pytest
from support import attached, commit, files_of, git, theory

from holdsup.errors import HoldsupError
from holdsup.records import Record


def tracked(record, *inputs):
    entry = record.add_evidence("probe", {"n": 1}, inputs=inputs)
    return {stored["path"]: stored["tracked"] for stored in entry.inputs}


def make_files(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


def test_no_repository_and_no_commit_are_no_failure(record):
    assert record.add_evidence("probe", {"n": 1}).provenance["git_commit"] is None
    git(record.root, "init", "-q")
    assert record.add_evidence("probe", {"n": 2}).provenance["git_commit"] is None
    commit(record.root)
    head = git(record.root, "rev-parse", "HEAD").strip()
    assert record.add_evidence("probe", {"n": 3}).provenance["git_commit"] == head


@pytest.mark.parametrize("damaged", ["config", "index", "HEAD"])
def test_a_failing_git_is_an_error_and_files_nothing(record, damaged):
    make_files(record.root, "run.py")
    git(record.root, "init", "-q")
    commit(record.root)
    (record.root / ".git" / damaged).write_text("[damaged")
    before = files_of(record.root)
    with pytest.raises(HoldsupError, match=r"`git .*` failed"):
        tracked(record, "run.py")
    assert files_of(record.root) == before


def test_an_input_in_a_submodule_does_not_hide_what_is_ignored(record):
    make_files(record.root, "lib/m.py", "lib/m.log", "data/x", "data/clone/y")
    (record.root / ".gitignore").write_text("/data/\n")
    (record.root / "lib/.gitignore").write_text("*.log\n")
    for repository in ("lib", "data/clone", "."):
        git(record.root / repository, "init", "-q")
        commit(record.root / repository)
    assert tracked(record, "lib/m.py", "lib/m.log", "data/x", "data/clone/y") == {
        "lib/m.py": True,
        "lib/m.log": False,
        "data/x": False,
        "data/clone/y": False,
    }


def test_with_an_input_in_a_submodule_a_clone_gives_the_same_verdict(record, tmp_path):
    local_urls = ("-c", "protocol.file.allow=always")
    make_files(tmp_path, "lib/m.py")
    git(tmp_path / "lib", "init", "-q")
    commit(tmp_path / "lib")
    git(record.root, "init", "-q")
    git(record.root, *local_urls, "submodule", "add", "-q", tmp_path / "lib", "ext")
    make_files(record.root, "data/x")
    (record.root / ".gitignore").write_text("/data/\n")
    theory(record, {"evidence": "probe", "expect": "auc > 0.8"})
    attached(record, {"auc": 0.9}, inputs=["ext/m.py", "data/x"])
    commit(record.root)
    git(tmp_path, *local_urls, "clone", "-q", "--recursive", record.root, "clone")
    clone = Record.open(tmp_path / "clone")
    assert record.check("THEORY-001").verdict == clone.check("THEORY-001").verdict == "met"
    (clone.root / "ext/m.py").write_text("changed")
    assert clone.check("THEORY-001").verdict == "waiting"


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_an_input_behind_a_link_goes_by_where_it_really_is(record):
    make_files(record.root, "lib/m.py", "data/x")
    (record.root / ".gitignore").write_text("/data/\n")
    (record.root / "to-lib").symlink_to("lib")
    (record.root / "to-data").symlink_to("data")
    git(record.root, "init", "-q")
    assert tracked(record, "to-lib/m.py", "to-data/x") == {"to-lib/m.py": True, "to-data/x": False}
