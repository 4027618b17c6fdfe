"""Declared inputs: what is watched, and that every clone agrees about it."""

import os
import shutil
from pathlib import Path

import pytest
from scripting import put
from support import attached, commit, git, holdsup, holdsup_json, theory

from holdsup.engine import compute
from holdsup.errors import HoldsupError
from holdsup.records import Record
from holdsup.records.evidence.paths import to_stored_path, to_stored_paths

links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege")


@pytest.fixture
def repository(record):
    theory(record, {"any": [{"evidence": "probe", "expect": "auc > 0.8"}, {"evidence": "count"}]})
    git(record.root, "init", "-q")
    return record


def verdict(record):
    return record.check("THEORY-001").verdict


def clone_of(record, *options):
    folder = record.root.with_name("clone")
    shutil.rmtree(folder, ignore_errors=True)
    git(record.root, "clone", "-q", *options, record.root.as_uri(), folder)
    return Record.open(folder)


def test_superseding_inherits_the_kind_the_inputs_and_the_parents(repository):
    put(repository, "run.py", "1")
    put(repository, "data/a.csv")
    parent = repository.add_evidence("features", {"n": 1})
    old = attached(repository, {"auc": 0.9}, inputs=["run.py", "data", "*.py"], parents=[parent.id])
    put(repository, "run.py", "2")
    put(repository, "data/b.csv")
    put(repository, "extra.txt")
    put(repository, "r.json", '{"auc": 0.91}')
    new = repository.entry(holdsup_json("import", "r.json", "--supersedes", old.id, "--input", "extra.txt")["id"])
    assert new.kind == "probe"
    assert {stored["path"] for stored in new.inputs} == {
        "run.py",
        "data",
        "data/a.csv",
        "data/b.csv",
        "*.py",
        "extra.txt",
    }
    assert new.parents[0]["id"] == parent.id
    assert verdict(repository) == "met"
    put(repository, "run.py", "3")
    assert verdict(repository) == "waiting"


def test_an_inherited_input_that_is_gone_is_not_dropped_unseen(repository):
    script = put(repository, "run.py", "1")
    old = attached(repository, {"auc": 0.9}, inputs=["run.py"])
    script.rename("renamed.py")
    with pytest.raises(HoldsupError, match=r"run\.py, an input of .* is gone"):
        repository.add_evidence("probe", {"auc": 0.91}, supersedes=old.id)
    new = repository.add_evidence("probe", {"auc": 0.91}, supersedes=old.id, inputs=["renamed.py"])
    assert [stored["path"] for stored in new.inputs] == ["renamed.py"]


@pytest.mark.parametrize(
    "options", ["--input run.py", "", "--input run.py --input r.json", "--supersedes kind:probe --facet a=b"]
)
def test_the_same_result_imported_again_refreshes_nothing(repository, options):
    put(repository, "run.py", "1")
    put(repository, "r.json", '{"auc": 0.9, "rows": [1, 2]}')
    old = holdsup_json("import", "r.json", "--kind", "probe", "--input", "run.py", "--attach", "THEORY-001")["id"]
    put(repository, "run.py", "2")
    put(repository, "r.json", '{"rows": [1, 2],  "auc": 0.90}')
    assert f"holdsup accept {old}" in holdsup("import", "r.json", "--kind", "probe", *options.split(), code=2)
    assert len(repository.evidence()) == 1
    repository.accept(old, "it was run again")
    assert holdsup_json("import", "r.json", "--kind", "probe", "--input", "run.py")["id"] == old


def test_another_experiment_with_the_same_numbers_is_filed(repository):
    put(repository, "run.py", "1")
    put(repository, "other.py", "other")
    repository.add_evidence("probe", {"auc": 1}, facets={"model": "a"}, inputs=["run.py"])
    put(repository, "run.py", "2")
    repository.add_evidence("probe", {"auc": 1}, facets={"model": "b"}, inputs=["run.py"])
    repository.add_evidence("probe", {"auc": 1}, facets={"model": "a"}, inputs=["other.py"])
    assert [entry["state"] for entry in repository.evidence()] == ["stale", "current", "current"]


@pytest.mark.parametrize("first", ["../outside.txt", "first.txt"])
@pytest.mark.parametrize(
    "file",
    [
        lambda r, path: r.add_evidence("probe", {"auc": 0.9}, inputs=[path]),
        lambda r, path: compute(r, "count", corpus=path, terms="terms.txt").entry,
    ],
)
def test_an_entry_found_through_another_path_watches_that_path(repository, first, file):
    for name in (first, "second.txt", "terms.txt"):
        put(repository, name, "word")
    entry = file(repository, first)
    assert file(repository, "second.txt") == file(repository, "second.txt") == entry
    assert [act["act"] for act in repository.show(entry.id)["log"]] == ["watch"]
    repository.attach(entry.id, "THEORY-001")
    commit(repository.root)
    clone = clone_of(repository)
    assert verdict(clone) == "met"
    assert "second.txt" in holdsup("show", entry.id)
    assert "second.txt" in (clone.render().home.parent / f"{entry.id}.html").read_text("utf-8")
    put(clone, "second.txt", "other")
    assert verdict(clone) == "waiting"


@links
@pytest.mark.parametrize("declared", ["run", "run/**/*.yaml", "ru*"])
@pytest.mark.parametrize(
    "changed",
    ["run/.hydra/config.yaml", "run/.new.yaml", "run/deep/new.yaml", "lib/m.yaml", "lib/new.yaml", "file.yaml"],
)
def test_folders_and_globs_notice_new_hidden_and_linked_files(repository, declared, changed):
    for name in ("run/.hydra/config.yaml", "run/a.yaml", "lib/m.yaml", "file.yaml"):
        put(repository, name, "1")
    (repository.root / "run/lib").symlink_to("../lib")
    (repository.root / "run/linked.yaml").symlink_to("../file.yaml")
    (repository.root / "run/loop").symlink_to(".")
    attached(repository, {"auc": 0.9}, inputs=[declared])
    commit(repository.root)
    for clutter in ("run/.DS_Store", "run/__pycache__/a.pyc", "unrelated.yaml"):
        put(repository, clutter)
    assert verdict(repository) == verdict(clone_of(repository)) == "met"
    put(repository, changed, "2")
    assert verdict(repository) == "waiting"


def test_a_glob_of_a_method_notices_a_new_file_that_matches(repository):
    for name in ("text/a.txt", "terms.txt"):
        put(repository, name, "word")
    compute(repository, "count", corpus="text/*.txt", terms="terms.txt", attach="THEORY-001")
    put(repository, "text/notes.md")
    assert verdict(repository) == "met"
    put(repository, "text/b.txt", "word")
    assert verdict(repository) == "waiting"


def test_hidden_files_are_no_part_of_the_key(repository):
    """An import stored by 0.2.0 did not know of them, and must not come to count twice."""
    put(repository, "run/a.py", "1")
    entry = repository.add_evidence("probe", {"auc": 0.9}, inputs=["run"])
    shutil.copytree("run", "copy")
    put(repository, "copy/.hidden")
    assert repository.add_evidence("probe", {"auc": 0.9}, inputs=["copy"]) == entry


@pytest.mark.parametrize("where", [".git/info/exclude", "personal-list", "default"])
def test_one_persons_git_settings_do_not_decide_what_is_watched(repository, where, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    put(repository, "../git/ignore" if where == "default" else where, "*.py\n")
    if where == "personal-list":
        git(repository.root, "config", "core.excludesFile", repository.root / where)
    put(repository, "run.py", "1")
    assert not git(repository.root, "status", "--porcelain", "run.py")
    attached(repository, {"auc": 0.9}, inputs=["run.py"])
    put(repository, "run.py", "2")
    assert verdict(repository) == "waiting"


def commit_all_but(record, name):
    git(record.root, "add", "-A", "--", ".", f":!{name}")
    git(record.root, "commit", "-qm", "Work")


@pytest.mark.parametrize("corpus", ["corpus/a.txt", "corpus"])
def test_a_corpus_that_is_not_in_git_does_not_make_clones_disagree(repository, corpus):
    put(repository, "corpus/a.txt", "word")
    put(repository, "terms.txt", "word")
    compute(repository, "count", corpus=corpus, terms="terms.txt", attach="THEORY-001")
    commit_all_but(repository, "corpus")
    assert verdict(repository) == verdict(clone_of(repository)) == "met"
    put(repository, "corpus/a.txt", "other")
    assert verdict(repository) == "waiting"


def test_a_large_file_is_data_even_to_a_shallow_clone(repository):
    put(repository, "shard-0", "x" * 2**20)
    attached(repository, {"auc": 0.9}, inputs=["shard-0"])
    commit_all_but(repository, "shard-0")
    assert verdict(clone_of(repository, "--depth", "1")) == "met"


def test_data_that_was_deleted_is_gone_in_every_clone(repository):
    data = put(repository, "data/a.csv", "1")
    attached(repository, {"auc": 0.9}, inputs=[data])
    data.rename("moved")
    assert verdict(repository) == "waiting"  # nothing is committed, so nothing says that it was left out on purpose
    os.rename("moved", data)
    commit(repository.root)
    data.unlink()
    assert verdict(repository) == "waiting"
    commit(repository.root)
    assert (
        verdict(repository)
        == verdict(clone_of(repository))
        == verdict(clone_of(repository, "--depth", "1"))
        == "waiting"
    )


def test_a_script_that_was_never_committed_is_missed_in_a_clone(repository):
    put(repository, "helper.py", "1")
    attached(repository, {"auc": 0.9}, inputs=["helper.py"])
    commit_all_but(repository, "helper.py")
    assert verdict(clone_of(repository)) == "waiting"


@links
def test_many_paths_are_stored_as_each_would_be(record, tmp_path):
    for name in ("a/b.txt", "~c.txt", "../outside/d.txt"):
        put(record, name)
    for name, target in {
        "in": "a",
        "out": "../outside",
        "file": "a/b.txt",
        "far": "../outside/d.txt",
        "../back": "record",
    }.items():
        (record.root / name).symlink_to(target)
    names = [".", "a", "a/b.txt", "a/../~c.txt", "in/b.txt", "out/d.txt", "file", "far", "../back/a/b.txt", "none/e"]
    paths = [*map(Path, names), *(record.root / name for name in names)]
    assert to_stored_paths(record.root, paths) == [to_stored_path(record.root, path) for path in paths]
