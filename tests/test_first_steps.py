"""What holdsup tells someone who is starting out."""

import pytest
from support import attached, holdsup, theory

from holdsup.records import Record


@pytest.mark.parametrize(("name", "is_note"), [("sleep.md", True), ("notes/sleep.md", True), ("README.md", False)])
def test_init_says_when_notes_are_not_read(tmp_path, name, is_note):
    path = tmp_path / "plain" / name
    path.parent.mkdir(parents=True)
    path.write_text("# Sleep\n")
    assert ("is not read yet" in holdsup("init", tmp_path / "plain")) == is_note


def test_the_example_points_to_a_study_that_attaches_to_each_theory(tmp_path):
    record = Record.init(tmp_path / "real", "real-counts")
    assert "holdsup run " in record.check("THEORY-001").next_step
    assert "`holdsup run study.yaml`" in record.check("THEORY-005").next_step  # the other names it only in a comment


def test_a_result_without_an_interval_is_told_how_to_give_one(record):
    theory(record, {"evidence": "eval", "expect": "acc.low > 0.5"})
    attached(record, {"acc": 0.9}, kind="eval")
    assert '{"value": …, "low": …}' in holdsup("check", "THEORY-001", code=1)


def test_the_list_of_evidence_names_a_corpus_where_there_is_no_model(record):
    record.add_evidence("tally", {"n": 1}, facets={"corpus": "wimbd.csv"})
    assert "wimbd.csv" in holdsup("list", "--evidence")
