import argued
import pytest
from argued import put
from support import attached, files_of, holdsup, holdsup_json, theory, write

from holdsup.errors import HoldsupError
from holdsup.records.text.splicing import promoted_text

GOOD = {"evidence": "probe", "expect": "auc > 0.8"}
ENTRY = "- version: {}\n  date: '2027-01-02'\n  note: \"n\"\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("status: Proposed\npromote_when: x\n", "status: Active\nversion: 2\nhistory:\n" + ENTRY.format(2)),
        (
            "# é 東京\nstatus: 'Proposed'  # why\npromote_when: >-\n  one\n  two\n\n# kept\nversion: \"3\"\nz: 025\n",
            "# é 東京\nstatus: 'Active'  # why\n\n# kept\nversion: \"4\"\nz: 025\nhistory:\n" + ENTRY.format(4),
        ),
        (
            "history:\n  - version: 2\n    note: |\n      a - b\n\npromote_when: a\n  b  # note\nstatus: Deferred\nversion: 2\n",
            "history:\n  - version: 2\n    note: |\n      a - b\n  - version: 3\n    date: '2027-01-02'\n    note: \"n\"\n\n# note\nstatus: Active\nversion: 3\n",
        ),
        (
            "status: P\nversion: 1\nhistory: []\n",
            "status: Active\nversion: 2\nhistory: [{version: 2, date: '2027-01-02', note: \"n\"}]\n",
        ),
        (
            "status: P\nhistory:\nversion: 1\npromote_when: x\n",
            "status: Active\nhistory:\n" + ENTRY.format(2) + "version: 2\n",
        ),
        (
            "status: P\nversion: 1\nhistory:\n- {version: 1}\npromote_when: x\n",
            "status: Active\nversion: 2\nhistory:\n- {version: 1}\n" + ENTRY.format(2),
        ),
    ],
)
@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_nothing_else_in_the_file_changes(before, after, bom, newline):
    def file(header):
        return bom + f"---\n{header}---\nstatus: Proposed\nno final newline".replace("\n", newline)

    assert promoted_text(file(before), "f.md", "Active", "n", "2027-01-02") == file(after)


def test_what_cannot_be_spliced_is_refused():
    with pytest.raises(HoldsupError, match="without disturbing"):
        promoted_text("---\nstatus: &s Proposed\nother: *s\n---\n", "f.md", "Active", "n", "2027-01-02")


def test_promotion_asks_cites_and_is_watched_afterwards(record):
    write(record, "QUESTION-001", "answered_by: THEORY-001")
    theory(record, [GOOD, {"review": "reader"}], prose="The probe works.")
    assert "waiting" in holdsup("check", "THEORY-001", code=1)
    holdsup("promote", "THEORY-001", "--yes", code=1)
    entry = attached(record, {"auc": 0.9})
    record.review("THEORY-001", "fine")
    before = files_of(record.root)
    assert "+status: Active" in holdsup("promote", "THEORY-001", "--dry-run")
    holdsup("promote", "THEORY-001", code=2, answer="n\n")
    holdsup("promote", "THEORY-001", "--json", code=2)
    assert files_of(record.root) == before
    assert "QUESTION-001, which is still Open" in holdsup("promote", "THEORY-001", answer="y\n")

    fields = holdsup_json("show", "THEORY-001")["fields"]
    assert fields["status"] == "Active"
    assert "promote_when" not in fields
    assert "checks" in fields
    assert "The probe works." in fields["history"][0]["note"]
    assert entry.id in fields["history"][0]["note"]
    assert holdsup_json("check")["items"][0]["verdict"] == "met"
    record.retract(entry.id, "wrong")
    assert holdsup_json("check", code=1)["items"][0]["verdict"] == "waiting"


def test_a_prose_condition_outlives_its_promotion(record):
    theory(record)
    record.review("THEORY-001", "fine")
    record.promote("THEORY-001")
    assert (record.check("THEORY-001").verdict, record.check("THEORY-001").condition) == ("met", "It holds.")
    attached(record, {"auc": 0.1})
    holdsup("check", code=1)


def test_a_plan_is_looked_at_again(record):
    theory(record, GOOD)
    attached(record, {"auc": 0.9})
    plan = record.plan_promotion("THEORY-001")
    attached(record, {"auc": 0.1})
    with pytest.raises(HoldsupError, match="unmet"):
        record.promote(plan)


@pytest.fixture(params=["luria.yaml", "holdsup.yaml"])
def debate(tmp_path, monkeypatch, request):
    record = argued.make(tmp_path / "debate", request.param)
    monkeypatch.chdir(record.root)
    return record


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [
        ("CLAIM-001", "Proposed", "Active"),
        ("ARG-001", "Deferred", "Active"),
        ("SYNTHESIS-001", "Proposed", "Current"),
        ("QUESTION-001", "Open", "Answered"),
        ("QUESTION-001", "Deferred", "Answered"),
    ],
)
def test_any_scheme_is_promoted_and_then_watched(debate, code, before, after):
    put(debate, code, before, checks={"met_if": GOOD}, defeated_if="A second run fails.")
    entry = attached(debate, {"auc": 0.9}, target=code)
    assert f"`holdsup promote {code}`" in debate.check(code).next_step
    assert holdsup_json("promote", code, "--yes")["status"] == after
    fields = debate.show(code)["fields"]
    assert (fields["status"], fields["defeated_if"]) == (after, "A second run fails.")
    assert (debate.check(code).promoted, debate.check(code).next_step) == (True, "Nothing. It holds.")
    assert f"already {after}" in holdsup("promote", code, "--yes", code=2)
    debate.retract(entry.id, "wrong")
    assert holdsup_json("check", code=1)["items"][0]["alarming"]


def test_the_review_of_a_question_outlives_its_answer(record):
    write(record, "QUESTION-001", "promote_when: Someone measures it.")
    record.review("QUESTION-001", "it was measured")
    record.promote("QUESTION-001")
    (report,) = record.check_all().items
    assert (report.status, report.verdict, report.condition) == ("Answered", "met", "Someone measures it.")


def test_a_question_without_a_condition_needs_an_answer_in_force(debate):
    put(debate, "QUESTION-001", "Open")
    put(debate, "CLAIM-001", "Proposed", answers="QUESTION-001")
    assert debate.check("QUESTION-001").verdict == "waiting"
    holdsup("promote", "QUESTION-001", "--yes", code=1)
    put(debate, "CLAIM-001", "Active", answers="QUESTION-001")
    debate.promote("QUESTION-001")
    assert debate.show("QUESTION-001")["fields"]["history"][0]["note"] == "Answered by CLAIM-001."
    holdsup("check")
    put(debate, "CLAIM-001", "Rejected", answers="QUESTION-001")
    holdsup("check", code=1)


def test_an_open_question_that_is_unmet_is_no_alarm_and_an_ended_one_is_not_promoted(record):
    write(record, "QUESTION-001", "checks: {met_if: {evidence: probe, expect: auc > 0.8}}")
    attached(record, {"auc": 0.1}, target="QUESTION-001")
    holdsup("check")
    write(record, "QUESTION-002", status="Dissolved")
    assert "Make it Open again" in holdsup("promote", "QUESTION-002", code=2)


@pytest.mark.parametrize(
    ("status", "words"), [("Proposed", "not in force: Proposed"), ("Rejected", "retired: Rejected")]
)
def test_resting_on_something_unsettled_is_said_and_needs_a_reason(debate, status, words):
    put(debate, "CLAIM-001", status, supports="CLAIM-002")  # only the other end says so
    put(debate, "CLAIM-003", "Proposed", objects_to="CLAIM-002")
    put(debate, "CLAIM-002", "Proposed", checks={"met_if": GOOD})
    attached(debate, {"auc": 0.9}, target="CLAIM-002")
    assert f"It rests on CLAIM-001 (rests_on), which is {words}." in holdsup("check", "CLAIM-002")
    assert "not in force: CLAIM-002" in holdsup("check")
    (report,) = holdsup_json("check", "CLAIM-002")["items"]
    assert (report["verdict"], report["objections"]) == ("met", [])
    assert report["unsettled"] == [{"code": "CLAIM-001", "status": status, "relation": "rests_on"}]

    before = files_of(debate.root)
    assert "--despite" in holdsup_json("promote", "CLAIM-002", "--yes", code=1)["error"]["remedy"]
    assert "reason is empty" in holdsup("promote", "CLAIM-002", "--yes", "--despite", " ", code=2)
    assert files_of(debate.root) == before
    holdsup("promote", "CLAIM-002", "--yes", "--despite", 'it needs: only "half"\nof that')
    note = debate.show("CLAIM-002")["fields"]["history"][0]["note"]
    assert note.endswith(f'despite resting on CLAIM-001 ({status}): it needs: only "half" of that')
    holdsup("check")


def test_despite_does_not_overrule_a_verdict_or_cover_a_later_premise(record):
    write(record, "LIT-001", status="Deferred")
    write(record, "LIT-002")
    write(record, "THEORY-001", "source: [LIT-001, LIT-002]\nchecks: {met_if: {evidence: probe}}")
    holdsup("promote", "THEORY-001", "--yes", "--despite", "why not", code=1)
    attached(record, {"auc": 0.9})
    plan = record.plan_promotion("THEORY-001", despite="the other source is enough")
    write(record, "LIT-002", status="Rejected")
    with pytest.raises(HoldsupError, match="rests on changed"):
        record.promote(plan)


@pytest.mark.parametrize(
    ("arguments", "other_footing", "unsettled"),
    [
        (["Active", "Proposed", "Rejected"], {}, []),
        (["Proposed", "Rejected"], {}, ["ARG-001"]),
        (["Rejected"], {}, ["ARG-001"]),
        (["Rejected"], {"grounds": "LIT-001"}, []),
    ],
)
def test_each_argument_is_a_route_of_its_own(debate, arguments, other_footing, unsettled):
    put(debate, "LIT-001", "Active")
    put(debate, "CLAIM-001", "Proposed", **other_footing)
    for number, status in enumerate(arguments, 1):
        put(debate, f"ARG-00{number}", status, concludes="CLAIM-001")
    assert [premise["code"] for premise in debate.check("CLAIM-001").unsettled] == unsettled
