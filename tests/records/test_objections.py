"""Each slip holds its item at waiting, and the command that is shown with it clears it."""

import json
import re
import shlex
import shutil

import pytest
from support import CLAIMS, attached, commit, files_of, git, holdsup, holdsup_json, theory, write

from holdsup.errors import HoldsupError
from holdsup.records import Record

GOOD = {"evidence": "eval", "expect": "acc > 0.8"}
REFUTER = {"evidence": "control", "expect": "acc > 0.7"}


def verdict(record, code="THEORY-001"):
    return record.check(code).verdict


def result(record, acc, kind="eval", target="THEORY-001", **more):
    return record.add_evidence(kind, {"acc": acc}, attach=target, **more)


def run(command):
    return holdsup(*shlex.split(command)[1:])


def assert_cleared_by_its_command(record, kind, code="THEORY-001", then="met"):
    report = holdsup_json("check", code, code=1)["items"][0]
    assert report["verdict"] == "waiting"
    (objection,) = report["objections"]
    assert objection["kind"] == kind
    assert f"`{objection['command']}`" in holdsup("check", code, code=1).splitlines()[-1]
    run(objection["command"])
    assert verdict(record, code) == then


@pytest.fixture
def met(record):
    theory(record, GOOD)
    result(record, 0.9)
    assert verdict(record) == "met"
    return record


@pytest.mark.parametrize(("kind", "acc"), [("replication", 0.3), ("eval", 0.95)])
def test_an_entry_that_contests(met, kind, acc):
    entry = result(met, acc, kind, stance="contests")
    for stance in ("informs", "supports"):  # no reason is asked for that
        met.attach(entry.id, "THEORY-001", stance)
        assert verdict(met) == "waiting"
    assert_cleared_by_its_command(met, "contested")
    assert "dismissed the objection" in holdsup("check", "THEORY-001")
    assert "no objection" in holdsup("dismiss", entry.id, "THEORY-001", "--reason", "again", code=2)
    result(met, 0.2, "replication", stance="contests")
    assert verdict(met) == "waiting"


def test_a_review_of_the_whole_condition_answers_the_evidence_that_it_saw(record):
    theory(record)
    result(record, 0.3, stance="contests")
    record.review("THEORY-001", "that run had a bug")
    assert verdict(record) == "met"


@pytest.mark.parametrize("kind", ["evals", "evla", "e-val", "eval_2", "evaluation"])
def test_a_failure_under_another_spelling_of_the_kind(met, kind):
    result(met, 0.95, kind)
    assert verdict(met) == "met"
    result(met, 0.3, kind)
    assert_cleared_by_its_command(met, "kind")


def test_unrelated_evidence_objects_to_nothing(record):
    theory(record, GOOD, REFUTER)
    theory(record, GOOD, REFUTER, code="THEORY-002")
    result(record, 0.9)
    result(record, 0.3, "baseline")
    result(record, 0.3, target=())
    result(record, 0.99, "controls", target="THEORY-002", stance="contests")
    lost = result(record, 0.2, target="THEORY-002")
    (record.root / "record/theory.d/THEORY-002.md").unlink()
    (record.root / f"record/evidence.d/log/{lost.act_names[0]}.json").unlink()
    write(record, "NOTE-001", body="See LIT-404.")
    assert verdict(record) == "met"


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("test", "Test"),
        ("true", "True"),
        ("True", True),
        ("1", "1.0"),
        ("01", 1),
        ("1e-3", 0.001),
        ("gpt2", "GPT-2"),
        ("pythia-70m", "EleutherAI/pythia-70m"),
        ("held-out", "heldout"),
        ("validation", "valdiation"),
    ],
)
def test_a_failure_under_another_spelling_of_a_facet(record, asked, given):
    theory(record, GOOD | {"where": f'x == "{asked}"'})
    result(record, 0.9, facets={"x": asked})
    result(record, 0.2, facets={"x": "another"})
    result(record, 0.1, facets={"x": f"{asked}-b"})
    assert verdict(record) == "met"
    result(record, 0.3, facets={"x": given})
    assert_cleared_by_its_command(record, "facet")


def test_another_spelling_neither_escapes_a_where_nor_counts_as_distinct(record):
    theory(record, GOOD | {"where": 'model != "gpt2"'})
    result(record, 0.9, facets={"model": "GPT2"})
    assert verdict(record) == "waiting"
    theory(record, GOOD | {"at_least": 2, "distinct": "model"})
    result(record, 0.91, facets={"model": "gpt-2"})
    assert verdict(record) == "waiting"


def test_a_number_serves_as_a_facet(met):
    theory(met, GOOD, REFUTER | {"at_least": 2, "distinct": "seed"})
    attached(met, {"acc": 0.91, "seed": 1}, "control")
    attached(met, {"acc": 0.92}, "control", facets={"seed": "1"})
    assert verdict(met) == "met"
    unlabelled = attached(met, {"acc": 0.93}, "control")
    assert "cannot be told apart by seed" in met.check("THEORY-001").missing[0]
    met.detach(unlabelled.id, "THEORY-001", "the same seed")
    attached(met, {"acc": 0.94, "seed": 2}, "control")
    assert verdict(met) == "refuted"


def test_a_failure_on_one_of_its_claims(met):
    theory(met, GOOD, body=CLAIMS)
    result(met, 0.3, target="THEORY-001#C1")
    assert_cleared_by_its_command(met, "claim")


@pytest.mark.parametrize(
    ("header", "body"),
    [
        *((f"{key}: {{evidence: control}}", "") for key in ("refuted-if", "Refuted_If", "refute_if", "unless")),
        ("at_least: 2", ""),
        ("expect: acc > 0.95", ""),
        ("summary:\n  refuted_if:\n    review: x", ""),
        ("summary: >\n  Words.\n  refuted_if: {evidence: control}", ""),
        ("history:\n- version: 1\n  refuted_if: {evidence: control}", ""),
        ("", "  refuted_if:\n    evidence: control\n"),
        ("source: LIT-404", ""),
        ("", "It is [0.5](../evidence.d/ev-0123456789/evidence.json#acc)."),
    ],
)
def test_any_fault_in_the_item(met, header, body):
    write(met, "THEORY-001", f"checks: {json.dumps({'met_if': GOOD})}\n{header}", body)
    report = met.check("THEORY-001")
    assert (report.verdict, report.objections[0].kind) == ("waiting", "lint")
    assert "THEORY-001.md" in holdsup("lint", code=1)


def test_checks_may_be_spoken_of(met):
    header = "defeated_if: 'It is refuted if: nothing holds.'\nhistory:\n- note: 'It had refuted_if: {evidence: x}'"
    write(met, "THEORY-001", f"checks: {json.dumps({'met_if': GOOD})}\n{header}", "```\nmet_if: {review: x}\n```\n")
    assert verdict(met) == "met"


# Identity


def test_a_failure_follows_a_renumbered_theory(record):
    path = theory(record, GOOD, code="THEORY-002", title="Dropout helps")
    result(record, 0.3, target="THEORY-002")
    path.rename(path.with_name("THEORY-001-dropout.md"))
    result(record, 0.9)
    assert verdict(record) == "unmet"
    assert not record.lint()
    assert set(record.frame("attachments").code) == {"THEORY-001"}


def test_renumbering_by_search_and_replace(met):
    for name, data in files_of(met.root).items():
        (met.root / name).unlink()
        (met.root / name.replace("THEORY-001", "THEORY-013")).write_bytes(data.replace(b"THEORY-001", b"THEORY-013"))
    assert verdict(met, "THEORY-013") == "met"


def test_evidence_stays_with_its_theory_when_another_takes_the_number(record):
    theory(record, GOOD, title="Dropout helps")
    entry = result(record, 0.9)
    theory(record, GOOD, title="Width helps")
    assert verdict(record) == "waiting"
    theory(record, GOOD, title="Dropout helps", code="THEORY-002")
    assert [verdict(record, code) for code in ("THEORY-001", "THEORY-002")] == ["waiting", "met"]
    assert record.frame("attachments").code.tolist() == ["THEORY-002"]
    record.detach(entry.id, "THEORY-002", "another question")
    assert verdict(record, "THEORY-002") == "waiting"


def test_of_two_theories_with_one_title_neither_takes_the_evidence_unasked(record):
    theory(record, GOOD, title="It helps")
    result(record, 0.9)
    theory(record, GOOD | {"expect": "acc > 0.5"}, title="It helps")
    theory(record, GOOD, title="It helps", code="THEORY-002")
    assert verdict(record) == verdict(record, "THEORY-002") == "waiting"
    record.adopt("THEORY-002", "it is the older", former_code="THEORY-001")
    assert [verdict(record, code) for code in ("THEORY-001", "THEORY-002")] == ["waiting", "met"]


def test_a_new_title(record):
    theory(record, GOOD, title="Dropuot helps in layer 4")
    result(record, 0.9)
    theory(record, GOOD, title="dropout helps, in Layer 4.")
    assert verdict(record) == "met"
    for number, title in enumerate(["Dropuot helps in layer 5", "Dropout hurts in layer 5"]):
        path = theory(record, GOOD, title=title)
        assert_cleared_by_its_command(record, "identity")
        assert len(record.state().ledger.acts_on_item("THEORY-001", "adopt")) == number + 1
    path.rename(path.with_name("THEORY-007.md"))
    assert verdict(record, "THEORY-007") == "met"


def test_a_title_whose_accents_are_saved_another_way_is_the_same_title(record):
    path = theory(record, GOOD, title="Gödel à Genève")
    result(record, 0.3)
    path.unlink()
    theory(record, GOOD, title="Go\u0308del a\u0300 Gene\u0300ve", code="THEORY-002")
    assert verdict(record, "THEORY-002") == "unmet"


@pytest.mark.parametrize("against", ["entry", "review"])
def test_renumbered_and_retitled_at_once(record, against):
    path = theory(record, GOOD, code="THEORY-002")
    if against == "entry":
        result(record, 0.3, target="THEORY-002")
    else:
        record.review("THEORY-002", "confounded", against=True)
    path.unlink()
    theory(record, GOOD, title="Quite other words")
    result(record, 0.9)
    assert_cleared_by_its_command(record, "identity", then="unmet")


def test_renumbered_and_retitled_onto_the_number_of_a_deleted_theory(record):
    theory(record, GOOD, title="One that goes")
    theory(record, GOOD, title="One that stays", code="THEORY-003")
    path = theory(record, GOOD, code="THEORY-002")
    result(record, 0.3, target="THEORY-002")
    path.unlink()
    theory(record, GOOD, title="Quite other words")
    result(record, 0.9)
    result(record, 0.95, target="THEORY-003")
    assert verdict(record, "THEORY-003") == "met"
    assert_cleared_by_its_command(record, "identity", then="unmet")


def test_a_deleted_theory_does_not_take_its_evidence_off_the_board(met):
    (met.root / "record/theory.d/THEORY-001.md").unlink()
    said = holdsup("check", code=1)
    run(re.search(r"`(holdsup detach .*?)`", said)[1])
    holdsup("check")


def concretize(record, old, new):
    """Do what `luria concretize` does."""
    for path in [*record.root.glob("record/*.d/*.md"), *record.root.glob("*.py")]:
        text = path.read_text().replace(old, new).replace(old.lower(), new.lower())
        if path.stem == old:
            path.unlink()
            path = path.with_stem(new)
            text = re.sub(r"(status:.*)", rf"\1\nformerly:\n- {old}\nnumber: {int(new[-3:])}", text, count=1)
        path.write_text(text)


@pytest.mark.parametrize("covers_body", [True, False])
@pytest.mark.parametrize("promoted", [True, False])
def test_numbering_temporary_codes_changes_no_verdict(record, promoted, covers_body):
    own, note = "THEORY-tmpk5car", "NOTE-tmpaaaaa"
    write(record, note, body=f"# {note}\n")
    write(record, "LIT-tmpbbbbb")
    checks = [GOOD, {"item": note, "status": "Read"}, {"review": f"reads {note}"}]
    body = f"# {own}: T\n\nSee [it](../notes.d/{note}.md#{note.lower()}) and LIT-tmpbbbbb.\n"
    theory(record, checks, code=own, title=f"Beyond {note}", prose=f"{note} and LIT-tmpbbbbb agree.", body=body)
    concretize(record, "LIT-tmpbbbbb", "LIT-001")
    (script := record.root / "probe.py").write_text(f"# for {own}\n")
    result(record, 0.9, target=own, inputs=["probe.py"])
    changed = result(record, 0.91, target=own, inputs=[script])
    act = record.review(own, "fine")
    if not covers_body:
        path = record.root / f"record/evidence.d/log/{act['name']}.json"
        path.write_text(json.dumps({key: value for key, value in act.items() if key not in ("text", "item")}))
    if promoted:
        record.promote(own)
    concretize(record, own, "THEORY-001")
    concretize(record, note, "NOTE-001")
    report = record.check("THEORY-001")
    assert (report.verdict, report.notes, report.promoted) == ("met", [], promoted)
    script.write_text("# for THEORY-001, and edited\n")
    assert record.show(changed.id)["state"] == "stale"


def test_a_study_does_not_attach_to_the_theory_that_took_the_number(record):
    theory(record, GOOD, title="Dropout helps")
    (record.root / "a.py").write_text("open('r.json', 'w').write('{\"acc\": 0.9}')")
    (record.root / "study.yaml").write_text(
        "steps:\n  a: {run: python a.py, result: r.json, kind: eval, attach: THEORY-001}"
    )
    assert "`holdsup run study.yaml`" in record.check("THEORY-001").next_step
    holdsup("run", "study.yaml", "--trust")
    theory(record, GOOD, title="Dropout helps", code="THEORY-002")
    theory(record, GOOD, title="Width helps")
    assert "Write THEORY-002 under `attach:`" in holdsup("run", "study.yaml", code=2)
    assert verdict(record) == "waiting"


# Reviews


def test_a_review_covers_the_body(record):
    theory(record, {"review": "proof"}, body="Proof: by\ninduction.\n")
    act = record.review("THEORY-001", "each step follows")
    theory(record, {"review": "proof"}, body="Proof: by induction.")
    assert verdict(record) == "met"
    theory(record, {"review": "proof"}, body="Proof: withdrawn.")
    assert record.check("THEORY-001").reviews[0]["lapsed"] == "the body has changed since"
    del act["text"], act["item"]  # as 0.2.0 stored it
    (record.root / f"record/evidence.d/log/{act['name']}.json").write_text(json.dumps(act))
    assert verdict(record) == "met"


# The log


@pytest.mark.parametrize("witness", ["copy", "git", "git's history"])
@pytest.mark.parametrize("act", ["attach", "retract", "supersede", "review"])
def test_a_deleted_log_file(met, act, witness):
    log = met.root / "record/evidence.d/log"
    before = set(log.iterdir())
    if act == "attach":
        attached(met, {"acc": 0.3}, "eval")
    elif act == "review":
        met.review("THEORY-001", "confounded", against=True)
    else:
        parent = met.add_evidence("features", {"n": 1})
        result(met, 0.95, parents=[parent.id])
        before = set(log.iterdir())
        if act == "retract":
            met.retract(parent.id, "wrong")
        else:
            met.add_evidence("features", {"n": 2}, supersedes=parent.id)
    truth = verdict(met)
    (path,) = set(log.iterdir()) - before
    data = path.read_bytes()
    if witness != "copy":
        git(met.root, "init", "-q")
        commit(met.root)
        shutil.rmtree(log.with_name("log-copy"))
    path.unlink()
    if witness == "git's history":
        commit(met.root)
    assert path.name in holdsup("lint", code=1)
    assert path.name in holdsup("check", code=1)
    assert_cleared_by_its_command(met, "lost", then=truth)
    assert path.read_bytes() == data


def test_a_reverted_failure_is_restored_or_given_up(met, tmp_path):
    git(met.root, "init", "-q")
    commit(met.root)
    result(met, 0.3)
    commit(met.root)
    git(met.root, "revert", "--no-edit", "HEAD")
    assert verdict(met) == "waiting"
    restored = Record.open(shutil.copytree(met.root, tmp_path / "restored"))
    restored.restore()
    assert verdict(restored) == "unmet"
    holdsup("restore", "--discard", "--reason", "a trial run")
    assert verdict(met) == "met"
    assert not met.lint()


def test_an_unreadable_log_file_is_restored_from_its_copy(met):
    next(met.root.glob("record/evidence.d/log/*")).write_text("<<<<<<< HEAD")
    assert_cleared_by_its_command(met, "log")


def test_an_entry_is_in_its_place_without_the_log(met):
    """That is the state after a kill between the two."""
    before = files_of(met.root)
    old = met.evidence()[0]["id"]
    theory(met, GOOD, code="THEORY-002")
    new = result(met, 0.3, target="THEORY-002", supersedes=old)
    for path in files_of(met.root).keys() - before.keys():
        if "/log" in path:
            (met.root / path).unlink()
    assert verdict(met) == verdict(met, "THEORY-002") == "unmet"
    assert not met.lint()
    assert result(met, 0.3, target="THEORY-002") == new
    shutil.rmtree(new.folder)
    assert verdict(met) == verdict(met, "THEORY-002") == "waiting"


def test_an_entry_that_only_git_has_and_the_log_never_had(met):
    failure = result(met, 0.3)
    for path in met.root.glob(f"record/evidence.d/log*/{failure.act_names[0]}.json"):
        path.unlink()
    git(met.root, "init", "-q")
    commit(met.root)
    shutil.rmtree(failure.folder)
    assert_cleared_by_its_command(met, "lost", then="unmet")


def test_evidence_that_is_not_in_git_is_said_to_be(met):
    commands = [["check", "THEORY-001"], ["check"], ["lint"], ["promote", "THEORY-001", "--dry-run"]]
    git(met.root, "init", "-q")
    commit(met.root)
    assert not any("git" in holdsup(*words) for words in commands)
    entry = result(met, 0.95)
    git(met.root, "commit", "-qam", "Only what is tracked", "--allow-empty")
    assert all(f"Not in git, so a clone may reach another verdict: {entry.id}" in holdsup(*words) for words in commands)
    commit(met.root)
    met.retract(entry.id, "wrong")
    assert all("1 act of the log" in holdsup(*words) for words in commands)


# Copies


def import_text(record, text, *options, code=0):
    (record.root / "r.json").write_text(text)
    return holdsup("import", "r.json", "--kind", "eval", "--attach", "THEORY-001", *options, code=code)


@pytest.mark.parametrize("text", ['{"acc": 0.9}', '{"acc": 0.912345, "rows": [{"a": 1}, {"a": 2}]}'])
def test_one_file_is_one_result_whatever_facets_it_is_given(record, text):
    theory(record, GOOD | {"at_least": 2})
    import_text(record, text)
    for seed in (1, 2):
        assert "the same result" in import_text(record, text, "--facet", f"seed={seed}")
    assert verdict(record) == "waiting"
    first, *copies = (entry["id"] for entry in record.evidence())
    said = holdsup("retract", first, "--reason", "labels leaked")
    assert all(copy in said for copy in copies)
    assert {entry["state"] for entry in record.evidence()} == {"retracted"}
    before = files_of(record.root)
    assert "already retracted: labels leaked" in holdsup("retract", copies[0], "--reason", "again")
    assert files_of(record.root) == before
    for entry in record.evidence():
        shutil.rmtree(record.entry(entry["id"]).folder)
    assert "was retracted (labels leaked)" in import_text(record, text, "--facet", "model=new", code=2)


@pytest.mark.parametrize(
    "texts",
    [
        ('{"acc": 0.912345, "model": "a"}', '{"acc": 0.912345, "model": "b"}'),
        ('{"acc": 0.9, "seed": 1}', '{"acc": 0.9, "seed": 2}'),
        ('{"acc": 0.9, "rows": [{"a": 1}, {"a": 2}]}', '{"acc": 0.9, "rows": [{"a": 1}, {"a": 3}]}'),
    ],
)
def test_files_that_differ_are_two_results(record, texts):
    theory(record, GOOD | {"at_least": 2})
    for text in texts:
        import_text(record, text)
    assert verdict(record) == "met"


@pytest.mark.parametrize(("acc", "expected"), [(0.9, "met"), (8 / 9, "met"), (0.912345, "waiting")])
def test_in_the_library_only_a_likely_coincidence_is_told_apart_by_facets(record, acc, expected):
    theory(record, GOOD | {"at_least": 2})
    for model in "ab":
        result(record, acc, facets={"model": model})
    assert verdict(record) == expected


def test_a_retraction_reaches_the_copy_on_another_branch(record):
    theory(record, GOOD)
    git(record.root, "init", "-qb", "main")
    commit(record.root)
    git(record.root, "checkout", "-qb", "other")
    copy = result(record, 0.9, facets={"model": "a"})
    commit(record.root)
    git(record.root, "checkout", "-q", "main")
    record.retract(result(record, 0.9).id, "labels leaked")
    commit(record.root)
    git(record.root, "merge", "-q", "other", "-m", "Merge")
    assert verdict(record) == "waiting"
    assert "labels leaked (as a copy of" in record.show(copy.id)["why"]
    assert set(record.frame("attachments").state) == {"retracted"}


def test_a_stale_result_does_not_pass_for_new_under_another_facet(record):
    theory(record, GOOD)
    (script := record.root / "a.py").write_text("1")
    import_text(record, '{"acc": 0.9}', "--input", "a.py", "--facet", "seed=1")
    script.write_text("2")
    assert "already holds" in import_text(record, '{"acc": 0.9}', "--input", "a.py", "--facet", "seed=2", code=2)


def test_a_run_is_one_result_and_does_not_revive_unasked(record):
    theory(record, GOOD | {"at_least": 2})
    (record.root / "a.py").write_text("open('r.json', 'w').write('{\"acc\": 0.9}')")
    words = ["exec", "--kind", "eval", "--result", "r.json", "--attach", "THEORY-001"]
    holdsup(*words, "--", "python", "a.py")
    holdsup(*words, "--facet", "seed=2", "--", "python", "a.py")
    import_text(record, '{"acc": 0.9}')
    assert verdict(record) == "waiting"
    theory(record, GOOD)
    first = record.evidence()[0]["id"]
    assert len(record.retract(first, "labels leaked")["copies"]) == 2
    holdsup(*words, "--", "python", "a.py")
    assert_cleared_by_its_command(record, "retracted", then="waiting")


# Numbers


@pytest.mark.parametrize(
    ("expect", "acc", "base", "expected"),
    [
        ("acc - base > 0.1", 0.8, 0.7, "unmet"),
        ("acc - base >= 0.1", 0.9, 0.8, "met"),
        ("acc > base + 0.1", 0.8, 0.7, "unmet"),
        ("abs(base - acc) == 0.1", 0.8, 0.7, "met"),
        ("acc / base > 3", 2.1, 0.7, "unmet"),
        ("acc / 3 * 3 == acc and base * 3 <= 0.3", 0.1, 0.1, "met"),
    ],
)
def test_arithmetic_goes_by_the_decimals(record, expect, acc, base, expected):
    theory(record, GOOD | {"expect": expect})
    attached(record, {"acc": acc, "base": base}, "eval")
    assert verdict(record) == expected


def test_a_stored_value_outside_its_interval(record):
    from holdsup.metrics import Metric
    from holdsup.records.evidence.store import Draft, write_entry
    from holdsup.results import Result

    theory(record, GOOD | {"expect": "acc.low > 0.8"})
    provenance = {"method": "import", "inputs": [], "parents": [], "created": "2026-01-01"}
    entry = write_entry(record.root, "eval", "key", Draft(Result({"acc": Metric(0.3, 0.85, 0.9)}), provenance))
    record.attach(entry.id, "THEORY-001")
    assert_cleared_by_its_command(record, "interval")


# What to do next


def test_each_report_ends_with_its_next_step(record):
    def last_line(code=1):
        return holdsup("check", "THEORY-001", code=code).splitlines()[-1]

    theory(record, GOOD | {"expect": "acc > 0.8 and n >= 10 and acc < 1"})
    assert "`holdsup exec --kind eval --result FILE --attach THEORY-001 -- COMMAND`" in last_line()
    (script := record.root / "a.py").write_text("1")
    entry = record.add_evidence("eval", {"acc": 0.9, "n": 10}, inputs=["a.py"])
    run(re.search(r"`(holdsup attach .*?)`", last_line())[1])
    assert "`holdsup promote THEORY-001`" in last_line(code=0)
    script.write_text("2")
    assert "attach" not in holdsup("check", "THEORY-001", code=1)
    assert f"`holdsup accept {entry.id} --reason ...`" in last_line()
    failure = attached(record, {"acc": 0.9, "n": 5}, "eval")
    assert "acc = 0.9, n = 5; false: `n >= 10`\n" in holdsup("check", "THEORY-001", code=1)
    assert f"`holdsup retract {failure.id} --reason ...`" in last_line()


def test_a_withdrawal_runs_as_printed(met):
    met.review("THEORY-001", "confounded", against=True, by="A. O'Critic")
    run(re.search(r"`(holdsup .*?)`", met.check("THEORY-001").next_step)[1])
    assert verdict(met) == "met"


def test_theories_that_were_given_up_leave_the_counts(met, tmp_path):
    for number, status in ((2, "Rejected"), (3, "Superseded")):
        theory(met, GOOD, code=f"THEORY-00{number}", status=status)
    said = holdsup("check")
    assert "\n1 met. " in said
    assert "waiting" not in said
    assert "THEORY-002" not in met.render(tmp_path / "site").home.read_text("utf-8")


def test_a_missing_reason_is_refused(met):
    entry = result(met, 0.3, "other", stance="contests")
    with pytest.raises(HoldsupError, match="reason is empty"):
        met.dismiss(entry.id, "THEORY-001", " ")
