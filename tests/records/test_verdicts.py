"""What must never be `met`, and the way out of every state."""

import json
import math
import os
import shutil

import pytest
from support import CLAIMS, attached, holdsup, holdsup_json, theory, write

from holdsup.errors import HoldsupError
from holdsup.records import Record

GOOD = {"evidence": "probe", "expect": "auc > 0.8"}
BAD = {"evidence": "probe", "expect": "auc < 0.5"}


def verdict(record, code="THEORY-001"):
    report = record.check(code)
    assert report.verdict != "waiting" or report.missing
    return report.verdict


def wants(record):
    return " ".join(record.check("THEORY-001").missing)


def test_the_four_verdicts(record):
    theory(record, GOOD, BAD)
    assert verdict(record) == "waiting"
    assert "holdsup probe --help" in wants(record)
    for auc, expected in ((0.9, "met"), (0.7, "unmet"), (0.2, "refuted")):
        attached(record, {"auc": auc}, stance="supports")
        assert verdict(record) == expected


@pytest.mark.parametrize("expect", ["auc > 0.8", "not auc < 0.8", "auc != 0", "auc.n > 0"])
@pytest.mark.parametrize(
    "metrics", [{"auk": 0.9}, {"auc": math.nan}, {"auc": math.inf}, {"auc": None}, {"auc": {"value": 10**400, "n": 5}}]
)
def test_a_missing_or_unusable_metric_is_unknown(record, expect, metrics):
    theory(record, GOOD | {"expect": expect})
    attached(record, metrics)
    assert verdict(record) == "waiting"
    assert ("no metric 'auc'" if "auk" in metrics else "auc is undefined") in wants(record)
    holdsup_json("check", "THEORY-001", code=1)


def test_an_unbounded_interval_passes_nothing(record):
    theory(record, GOOD | {"expect": "auc.high > 0"})
    attached(record, {"auc": {"value": 0.9, "high": math.inf}})
    assert verdict(record) == "waiting"
    assert "auc has no high" in wants(record)


def test_staleness_goes_from_an_input_through_parents(record, tmp_path):
    theory(record, GOOD)
    script = record.root / "probe.py"
    script.write_bytes(b"a = 1\nb = 2\n")
    parent = record.add_evidence("features", {"n": 1}, inputs=["probe.py"])
    child = attached(record, {"auc": 0.9}, parents=[parent.id])
    os.utime(script, (1, 1))
    script.write_bytes(b"a = 1\r\nb = 2\r\n")
    shutil.copytree(record.root, tmp_path / "moved")
    assert verdict(record) == verdict(Record.open(tmp_path / "moved")) == "met"

    script.write_bytes(b"a = 1\r\nb = 3\r\n")
    assert verdict(record) == "waiting"
    assert f"input probe.py has changed (through {parent.id})" in wants(record)
    assert f"holdsup accept {child.id}" in wants(record)
    with pytest.raises(HoldsupError, match="is stale"):
        record.add_evidence("more", {"n": 1}, parents=[child.id])
    record.accept(parent.id, "a comment")
    assert verdict(record) == "met"
    assert record.add_evidence("features", {"n": 1}, inputs=["probe.py"]) == parent
    script.unlink()
    assert verdict(record) == "waiting"
    assert "probe.py is gone" in wants(record)
    script.write_bytes(b"a = 1\nb = 2\n")
    assert verdict(record) == "met"
    record.retract(parent.id, "wrong")
    assert verdict(record) == "waiting"
    assert f"its parent {parent.id} is retracted" in wants(record)


def test_a_change_that_keeps_the_size_and_the_time(record):
    theory(record, GOOD)
    (data := record.root / "data.bin").write_bytes(bytes(2**21))
    attached(record, {"auc": 0.9}, inputs=[data])
    before = data.stat()
    assert verdict(record) == "met"
    data.write_bytes(b"\1" + bytes(2**21 - 1))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert verdict(record) == "waiting"


def test_a_new_file_in_an_input_folder_and_a_corrected_parent(record):
    theory(record, GOOD)
    (folder := record.root / "data").mkdir()
    (folder / "a.csv").write_text("1")
    parent = record.add_evidence("features", {"n": 1}, inputs=["data"])
    attached(record, {"auc": 0.9}, parents=[parent.id])
    (folder / "b.csv").write_text("2")
    assert "data/b.csv is new" in wants(record)
    (folder / "b.csv").unlink()
    record.add_evidence("features", {"n": 2}, supersedes=parent.id)
    assert "is superseded by" in wants(record)


def test_an_input_elsewhere_drifts_and_decides_nothing(record, tmp_path):
    theory(record, GOOD)
    (corpus := tmp_path / "corpus.txt").write_text("one")
    entry = attached(record, {"auc": 0.9}, inputs=[corpus])
    corpus.write_text("two")
    assert verdict(record) == "met"
    assert "corpus.txt has changed" in record.check("THEORY-001").notes[0]
    assert record.show(entry.id)["drift"]


@pytest.mark.parametrize("damage", ["number", "kind", "table", "document", "folder"])
@pytest.mark.parametrize("superseded", [False, True])
def test_a_failure_that_is_altered_or_gone_still_blocks(record, tmp_path, damage, superseded):
    import pandas as pd

    theory(record, GOOD)
    failure = attached(record, {"auc": 0.1}, tables={"rows": pd.DataFrame({"a": [1]})})
    attached(record, {"auc": 0.9}, supersedes=failure.id if superseded else None)
    assert verdict(record) != "met"
    verdict_before = verdict(record)
    document = failure.folder / "evidence.json"
    backup = shutil.copytree(failure.folder, record.root / "backup")
    {
        "number": lambda: document.write_text(document.read_text("utf-8").replace('"value": 0.1', '"value": 0.95')),
        "kind": lambda: document.write_text(document.read_text("utf-8").replace('"probe"', '"other"')),
        "table": lambda: (failure.folder / "rows.parquet").write_bytes(b"x"),
        "document": document.unlink,
        "folder": lambda: shutil.rmtree(failure.folder),
    }[damage]()
    assert verdict(record) == "waiting"
    assert f"holdsup retract {failure.id}" in wants(record)
    assert any(problem["kind"] == "evidence" for problem in record.lint())
    for words in (["list", "--evidence"], ["render"], ["show", "THEORY-001"], ["impact", failure.id], ["graph"]):
        holdsup(*words)

    # Each of the two remedies works: retracting it, and restoring its folder.
    retracted = Record.open(shutil.copytree(record.root, tmp_path / "retracted"))
    retracted.retract(failure.id[:9], "lost")
    assert verdict(retracted) == "met"
    assert not retracted.lint()
    shutil.copytree(backup, failure.folder, dirs_exist_ok=True)
    assert verdict(record) == verdict_before == ("waiting" if superseded else "unmet")
    assert record.entry(failure.id).metrics["auc"].value == 0.1
    assert not record.lint()


def test_other_line_ends_or_indents_do_not_alter_an_entry(record):
    theory(record, GOOD)
    document = attached(record, {"auc": 0.9}).folder / "evidence.json"
    document.write_bytes(json.dumps(json.loads(document.read_text("utf-8")), indent=4).replace("\n", "\r\n").encode())
    assert verdict(record) == "met"


def test_retracted_and_detached_entries_stop_counting_and_stay_in_view(record):
    theory(record, GOOD)
    good, bad = attached(record, {"auc": 0.9}), attached(record, {"auc": 0.1})
    record.detach(bad.id, "theory-1", "another question")
    assert verdict(record) == "met"
    assert "detached: another question" in holdsup("check", "THEORY-001")
    record.attach(bad.id, "THEORY-001")
    assert verdict(record) == "unmet"
    record.retract(bad.id, "a bug")
    record.retract(good.id, "the same bug")
    assert verdict(record) == "waiting"
    attached(record, {"auc": 0.91})
    assert verdict(record) == "met"


def test_one_computation_counts_once(record):
    theory(record, GOOD | {"at_least": 2})
    first = attached(record, {"auc": 0.9})
    assert attached(record, {"auc": 0.9}) == first
    hidden = first.folder.rename(record.root / "hidden")  # as on another branch
    twin = attached(record, {"auc": 0.9})
    hidden.rename(first.folder)
    assert twin != first
    assert twin.key == first.key
    assert verdict(record) == "waiting"
    attached(record, {"auc": 0.95})
    assert verdict(record) == "met"


def test_distinct_goes_by_fingerprint(record):
    theory(record, GOOD | {"at_least": 2, "distinct": "model"})
    for n, facets in enumerate(
        [{"model": "a", "model_fingerprint": "f"}, {"model": "b", "model_fingerprint": "f"}, {"model": "A"}, {}]
    ):
        attached(record, {"auc": 0.9 + n / 100}, facets=facets)
        assert verdict(record) == "waiting"
    attached(record, {"auc": 0.9}, facets={"model": "c"})
    assert verdict(record) == "met"


@pytest.mark.parametrize("checks", [(GOOD, None), ({"evidence": "probe"}, BAD)])
def test_superseding_does_not_bury_a_failure(record, checks):
    theory(record, *checks)
    failure = attached(record, {"auc": 0.1})
    second = record.add_evidence("probe", {"auc": 0.9}, supersedes=failure.id)
    third = record.add_evidence("probe", {"auc": 0.95}, supersedes=failure.id)
    assert verdict(record) == "waiting"
    assert f"holdsup retract {failure.id}" in wants(record)
    record.retract(failure.id, "a bug")
    assert verdict(record) == "met"
    assert [record.show(e.id)["state"] for e in (second, third)] == ["superseded", "current"]


def test_detaching_the_old_entry_keeps_its_failing_successor(record):
    theory(record, GOOD)
    attached(record, {"auc": 0.99})
    old = attached(record, {"auc": 0.9})
    new = record.add_evidence("probe", {"auc": 0.1}, supersedes=old.id)
    record.detach(old.id, "THEORY-001", "tidying")
    assert verdict(record) == "unmet"
    record.detach(new.id, "THEORY-001", "another question")
    assert verdict(record) == "met"


def test_an_entry_can_come_back(record):
    theory(record, GOOD)
    first = attached(record, {"auc": 0.9})
    second = record.add_evidence("probe", {"auc": 0.1}, supersedes=first.id)
    assert record.add_evidence("probe", {"auc": 0.9}, supersedes=second.id) == first
    assert record.show(first.id)["state"] == "current"
    assert verdict(record) == "waiting"
    record.retract(second.id, "a bug")
    assert verdict(record) == "met"


def test_where_and_what_it_leaves_out(record):
    theory(record, GOOD | {"where": 'exposure == "exact"'})
    attached(record, {"auc": 0.9})
    assert verdict(record) == "waiting"
    attached(record, {"auc": 0.9}, facets={"exposure": "exact"})
    left = attached(record, {"auc": 0.1}, facets={"exposure": "proxy"})
    stray = record.add_evidence("probe", {"auc": 0.2})
    text = holdsup("check", "THEORY-001")
    assert f"{left.id}  left out" in text
    assert "and it fails" in text
    assert f"would fail `auc > 0.8`: {stray.id}" in text
    attached(record, {"auc": 0.1})
    assert verdict(record) == "waiting"
    assert "no facet 'exposure'" in wants(record)


def test_what_could_refute_blocks(record):
    theory(record, {"evidence": "count"}, BAD | {"at_least": 2})
    attached(record, {"n": 1}, "count")
    assert verdict(record) == "met"
    attached(record, {"auc": 0.1})
    assert verdict(record) == "met"
    unknown = attached(record, {"other": 0.1})
    assert verdict(record) == "waiting"
    record.detach(unknown.id, "THEORY-001", "no auc")
    theory(record, {"evidence": "count"}, BAD | {"evidence": "prob"})
    assert verdict(record) == "waiting"
    assert "'probe' is" in wants(record)


def test_all_any_and_items(record):
    theory(record, [{"any": [GOOD, {"evidence": "count"}]}, {"item": "note-1", "status": "read"}])
    attached(record, {"n": 1}, "count")
    assert verdict(record) == "waiting"
    note = write(record, "NOTE-001", status="Skimmed")
    assert verdict(record) == "unmet"
    write(record, "NOTE-001")
    assert verdict(record) == "met"
    shutil.copy(note, twin := note.with_name("NOTE-1-copy.md"))
    assert verdict(record) == "waiting"
    twin.unlink()
    note.write_text("---\nstatus: [Read\n---\n")
    assert verdict(record) == "waiting"


def test_evidence_on_a_claim_is_not_evidence_on_the_note(record):
    write(record, "NOTE-001", f"checks: {json.dumps({'met_if': GOOD})}", CLAIMS)
    attached(record, {"auc": 0.9}, target="note-1#c1")
    assert verdict(record, "NOTE-001") == "waiting"
    with pytest.raises(HoldsupError, match="Its claims are C1, C2"):
        attached(record, {"auc": 0.9}, target="NOTE-001#C3")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("checks:", "neither met_if"),
        ("checks:\n  met_if: []", "empty 'all'"),
        ("checks:\n  met_if:\n    any:", "empty 'any'"),
        ("checks:\n  met_iff: {review: x}", "Did you mean 'met_if'"),
        ("checks:\n  met_if: {evidence: probe, expects: auc > 1}", "Did you mean 'expect'"),
        ("checks:\n  met_if: {evidence: probe, expect: }", "needs one value"),
        ("checks:\n  met_if: {evidence: probe, at_least: 0}", "at_least cannot"),
        ("checks:\n  met_if: {evidence: probe, expect: auc.lo > 0}", "Did you mean 'low'"),
        ("checks:\n  met_if: {evidence: probe, review: x}", "in one clause"),
        ("checks:\n  met_if: {evidence: probe}\n  refuted_if: {evidence: correlate}", "Did you mean 'correlation'"),
        ("checks:\n  met_if: {evidence: probe}\nrefuted_if: {evidence: probe}", "belongs under checks"),
        ("checks:\n  met_if:\n    evidence: probe\n    expect: auc > 1\n    expect: auc > 0", "given twice"),
        ("promote_when: x\ncheck:\n  met_if: {evidence: probe}", "Did you mean 'checks'"),
    ],
)
def test_bad_checks_are_never_met(record, header, message):
    write(record, "THEORY-001", header)
    attached(record, {"auc": 0.9})
    assert verdict(record) == "waiting"
    assert message in wants(record)
    assert message in holdsup("lint", code=1)
    assert message in holdsup("check", code=1)


@pytest.mark.parametrize(
    "text", ["<<<<<<< HEAD", "", "[]", '{"format": 2, "act": "attach"}', '{"format": 1, "act": "attach"}']
)
def test_an_unreadable_log_file_prevents_met(record, text):
    theory(record, GOOD)
    attached(record, {"auc": 0.9})
    (record.root / "record/evidence.d/log/attach-x.json").write_text(text)
    assert verdict(record) == "waiting"
    assert "attach-x.json" in wants(record)
    holdsup("check", code=1)


def test_edited_checks_are_said_to_be(record):
    theory(record, GOOD)
    entry = attached(record, {"auc": 0.7})
    assert not record.check("THEORY-001").notes
    theory(record, GOOD | {"expect": "auc > 0.6"})
    record.attach(entry.id, "THEORY-001", "supports")
    assert "edited after" in record.check("THEORY-001").notes[0]


def test_a_review_holds_for_what_it_saw(record):
    (script := record.root / "a.py").write_text("1")
    theory(record)
    assert verdict(record) == "waiting"
    assert "holdsup review THEORY-001" in wants(record)
    changes = [
        lambda: theory(record, prose="It holds twice."),
        lambda: theory(record, prose="It holds twice.", title="The opposite"),
        lambda: theory(record, refuted_if=BAD, prose="It holds twice.", title="The opposite"),
        lambda: attached(record, {"auc": 0.9}, inputs=["a.py"]),
        lambda: script.write_text("2"),
    ]
    for change in changes:
        holdsup("review", "THEORY-001", "--reason", "convinced")
        assert verdict(record) == "met"
        change()
        assert verdict(record) == "waiting"
        assert record.check("THEORY-001").reviews[0]["lapsed"]
    assert "is stale" in holdsup("review", "THEORY-001", "--reason", "anyway", code=2)


def test_a_review_against_stands_until_its_author_withdraws_it(record):
    theory(record, [{"review": "second reader"}, {"review": "design"}])
    assert "Give --clause" in holdsup("review", "THEORY-001", "--reason", "fine", code=2)
    record.review("THEORY-001", "confounded", clause="design", against=True, by="Critic")
    for checks in ({"review": "design"}, {"review": "renamed"}, None):
        theory(record, checks, prose="Other words.")
        record.review("THEORY-001", "fine")
        assert verdict(record) == "unmet"
        assert "--withdraw" in holdsup("check", "THEORY-001", code=1)
    holdsup("review", "THEORY-001", "--withdraw", "--by", "critic", "--reason", "answered")
    assert verdict(record) == "met"


def test_the_board_fails_only_for_what_is_in_force_or_unreadable(record):
    theory(record, GOOD)
    attached(record, {"auc": 0.1})
    assert holdsup_json("check")["items"][0]["clauses"][0]["entries"][0]["values"] == {"auc": 0.1}
    path = theory(record, GOOD, status="Active")
    holdsup("check", code=1)
    path.write_bytes(b"\xff\xfe" + path.read_text("utf-8").encode("utf-16-le"))
    assert "UTF-8" in holdsup("check", code=1)
    path.rename(path.with_name("THEORY_001.md"))
    assert "THEORY_001.md" in holdsup("check", code=1)
