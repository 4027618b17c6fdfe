import hashlib
import os
import random
import shutil
import subprocess

import pyromark
import pytest
from support import attached, commit, files_of, git, holdsup, holdsup_json, theory, write

from holdsup.records import Record
from holdsup.records.checks.verdicts import Checker
from holdsup.records.reports.earlier import record_at

GOOD = {"evidence": "probe", "expect": "auc > 0.8"}
LOG = "record/evidence.d/log"


def start(folder, branch="main"):
    git(folder, "init", "-q", "-b", branch)
    commit(folder)
    git(folder, "checkout", "-q", "-b", "work")


def put(record, name, text="1"):
    path = record.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.fixture
def entry(record):
    """The evidence of a theory that was promoted on main. The branch `work` is checked out."""
    theory(record, GOOD)
    theory(record, GOOD, code="THEORY-002")
    made = attached(record, {"auc": 0.9}, inputs=[put(record, "probe.py")])
    record.promote("THEORY-001")
    start(record.root)
    return made


def verdicts(changes):
    return [(change.code, change.before, change.after) for change in changes]


def test_a_branch_with_every_harmless_change(record, entry):
    assert holdsup("diff").endswith("no verdict, status or evidence has changed.\n")
    good = attached(record, {"auc": 0.95}, target="THEORY-002")
    commit(record.root)
    theory(record, {"evidence": "probe", "expect": "auc > 0.9"}, code="THEORY-002")
    wrong = attached(record, {"auc": 0.2}, target="THEORY-002", stance="contests")
    record.retract(wrong.id, "a bug")
    record.attach(entry.id, write(record, "QUESTION-001").stem)
    record.promote("THEORY-002")
    diff = record.diff()
    assert verdicts(diff.verdicts) == [("THEORY-002", "waiting", "met")]
    assert verdicts(diff.statuses) == [("QUESTION-001", None, "Open"), ("THEORY-002", "Proposed", "Active")]
    assert [(change.id, change.change, change.items, change.detail) for change in diff.evidence] == [
        (entry.id, "attached", ["QUESTION-001"], ""),
        (good.id, "added", ["THEORY-002"], "auc 0.95"),
        (wrong.id, "added", ["THEORY-002"], "auc 0.2; contests THEORY-002"),
        (wrong.id, "retracted", ["THEORY-002"], "a bug"),
    ]
    (edit,) = diff.edited_checks
    assert (edit.evidence, edit.before["met_if"]["expect"], edit.after["met_if"]["expect"]) == (
        [good.id],
        "auc > 0.8",
        "auc > 0.9",
    )
    assert holdsup_json("diff") == holdsup_json("diff", "main", "--format", "json") == diff.to_json()
    commit(record.root)
    assert record.diff("HEAD").as_text().endswith("has changed.")


def test_a_changed_input_stops_a_theory_holding_and_only_the_branch_that_did_it_fails(record, entry):
    put(record, "probe.py", "2")
    diff = holdsup_json("diff", code=1)
    assert [(row["code"], row["before"], row["after"]) for row in diff["stopped_holding"]] == [
        ("THEORY-001", "met", "waiting")
    ]
    assert [(row["change"], row["detail"]) for row in diff["evidence"]] == [("stale", "input probe.py has changed")]
    commit(record.root)
    holdsup("diff", "--format", "markdown", code=1)
    holdsup("diff", "HEAD")
    record.accept(entry.id, "only a comment")
    diff = record.diff("HEAD")
    assert verdicts(diff.verdicts) == [("THEORY-001", "waiting", "met")]
    assert diff.acts == [("accept", entry.id, "Tester", "only a comment")]


@pytest.mark.parametrize(
    ("status", "checks", "fails"),
    [("Active", {"evidence": "other"}, True), ("Active", "[", True), ("Rejected", {"evidence": "other"}, False)],
)
def test_a_theory_that_was_put_in_force_by_hand_is_watched_too(record, status, checks, fails):
    theory(record, GOOD, status="Active")
    attached(record, {"auc": 0.9})
    start(record.root)
    write(record, "THEORY-001", f"checks: {{met_if: {checks}}}", status=status)
    assert record.diff().ok is not fails


def test_putting_an_unmet_theory_in_force_fails(record, entry):
    attached(record, {"auc": 0.1}, target="THEORY-002")
    holdsup("diff")
    theory(record, GOOD, code="THEORY-002", status="Active")
    assert verdicts(record.diff().stopped_holding) == [("THEORY-002", "waiting", "unmet")]


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("on_branch", [False, True])
@pytest.mark.parametrize("damage", ["entry gone", "entry altered", "act gone", "act altered"])
def test_damage_to_stored_evidence_fails_and_its_command_mends_it(record, damage, on_branch, committed):
    theory(record, GOOD)
    if on_branch:
        start(record.root)
    failure = attached(record, {"auc": 0.1})
    commit(record.root) if on_branch else start(record.root)
    (act,) = (record.root / LOG).iterdir()
    if damage == "entry gone":
        shutil.rmtree(failure.folder)
    elif damage == "act gone":
        act.unlink()
    else:
        path = act if damage == "act altered" else failure.folder / "evidence.json"
        path.write_text(path.read_text().replace("0.1", "0.9").replace("informs", "supports"))
    if committed:
        commit(record.root)
    (found,) = holdsup_json("diff", code=1)["damaged"]
    assert found["change"] == ("deleted" if "gone" in damage else "altered")
    if found["command"].startswith("holdsup "):
        holdsup(*found["command"].split()[1:])
    else:
        subprocess.run(found["command"], shell=True, check=True)
    holdsup("diff")


def test_the_copy_of_an_act_is_guarded_even_where_git_is_told_not_to_look(record, entry):
    path = next((record.root / f"{LOG}-copy").iterdir())
    git(record.root, "update-index", "--assume-unchanged", path)
    path.write_text("{}")
    assert [damage.path for damage in record.diff().damaged] == [path.relative_to(record.root).as_posix()]


def test_it_compares_with_where_the_branch_began(record, entry):
    git(record.root, "checkout", "-q", "main")
    attached(record, {"auc": 0.95}, target="THEORY-002")
    commit(record.root)
    git(record.root, "checkout", "-q", "work")
    assert record.diff().as_text().endswith("has changed.")


def test_numbering_a_temporary_code_is_no_change(record):
    path = theory(
        record, [GOOD, {"item": "THEORY-tmpabcde", "status": "Proposed"}], code="THEORY-tmpabcde", title="An idea"
    )
    attached(record, {"auc": 0.9}, target="THEORY-tmpabcde")
    start(record.root)
    numbered = path.read_text().replace("tmpabcde", "007").replace("status:", "formerly: [THEORY-tmpabcde]\nstatus:", 1)
    path.with_name("THEORY-007.md").write_text(numbered)
    path.unlink()
    assert record.diff().as_text().endswith("has changed.")


def test_the_main_branch_is_found_or_asked_for(record, tmp_path):
    theory(record)
    assert "not in a git repository" in holdsup("diff", code=2)
    git(record.root, "init", "-q", "-b", "develop")
    assert "no commit" in holdsup("diff", code=2)
    commit(record.root)
    assert record.diff().ref == "develop"
    git(record.root, "checkout", "-q", "-b", "work")
    assert "no main branch" in holdsup("diff", code=2)
    for ref in ("mian", "HEAD..HEAD", "--output=x", "HEAD:holdsup.yaml"):
        assert "git has no branch" in holdsup("diff", "--", ref, code=2)
    git(record.root, "branch", "-m", "develop", "master")
    write(record, "LIT-001")
    commit(record.root)
    git(tmp_path, "clone", "-q", record.root, "clone")  # it has master only as origin's
    clone = Record.open(tmp_path / "clone")
    assert verdicts(clone.diff().statuses) == verdicts(clone.diff("master").statuses) == [("LIT-001", None, "Active")]
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", record.root.as_uri(), "shallow")
    assert "--unshallow" in holdsup("-C", tmp_path / "shallow", "diff", code=2)


def test_it_writes_nothing_and_runs_nothing_even_from_a_hook(record, entry, tmp_path, monkeypatch):
    put(record, ".gitattributes", "* filter=trap diff=trap\n")
    commit(record.root)
    for key in ("filter.trap.clean", "filter.trap.smudge", "diff.trap.textconv", "diff.external"):
        git(record.root, "config", key, f"touch {tmp_path}/ran; cat")
    git(record.root, "config", "filter.trap.required", "true")
    os.utime(record.root / ".git/index", (1, 1))  # git then trusts no file's time
    os.utime(record.root / "holdsup.yaml")
    put(record, "probe.py", "2")
    before = files_of(record.root)
    monkeypatch.setenv("GIT_DIR", str(record.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(record.root / ".git/index"))
    assert verdicts(record.diff().verdicts) == [("THEORY-001", "met", "waiting")]
    assert files_of(record.root) == before
    assert not (tmp_path / "ran").exists()


def test_what_people_wrote_stays_text_in_the_markdown(record, entry):
    title = "a | b <img src=x> [c](javascript:d) *e* `f` $g$ www.h.org http://i.org :j: \\ &amp; ~~k~~ _l_"
    write(record, "LIT-001", title=title)
    record.retract(entry.id, "ask @someone\n\n# about #12")
    markdown = record.diff().as_markdown()
    page = pyromark.html(markdown, options=pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH)
    assert f"<td>{title.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}</td>" in page
    assert [text for text in ("@someone", "#12", "http://", "www.", "\n# ") if text in markdown] == []


def test_large_inputs_and_those_in_git_lfs(record):
    theory(record, GOOD, status="Active")
    content = "word " * 300_000
    attached(record, {"auc": 0.9}, inputs=[put(record, "large.txt", content), put(record, "kept.bin", "data")])
    digest = hashlib.sha256(b"data").hexdigest()
    put(record, "kept.bin", f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 4\n")
    start(record.root)
    put(record, "kept.bin", "data")
    assert record.diff().as_text().endswith("has changed.")
    for name in ("large.txt", "kept.bin"):
        path = put(record, name, content + "more")
        assert verdicts(record.diff().stopped_holding) == [("THEORY-001", "met", "waiting")]
        put(record, path.name, content)


def test_an_input_in_a_submodule(record, tmp_path):
    (library := tmp_path / "library").mkdir()
    (library / "probe.py").write_text("1")
    start(library)
    git(record.root, "init", "-q", "-b", "main")
    git(record.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "library")
    theory(record, GOOD, status="Active")
    attached(record, {"auc": 0.9}, inputs=[record.root / "library/probe.py"])
    commit(record.root)
    assert record.diff().as_text().endswith("has changed.")
    put(record, "library/probe.py", "2")
    assert verdicts(record.diff().stopped_holding) == [("THEORY-001", "met", "waiting")]


def test_a_config_that_could_not_be_read_then_is_named_with_its_commit(record):
    put(record, "holdsup.yaml", "title: [")
    start(record.root)
    put(record, "holdsup.yaml", "title: Mended")
    assert f"error: {git(record.root, 'rev-parse', 'HEAD')[:7]}:holdsup.yaml:" in holdsup("diff", code=2)


def change_at_random(record, generator, step):
    code = f"THEORY-00{generator.randint(1, 4)}"
    path = record.root / f"record/theory.d/{code}.md"
    inputs = ["code/a.py", "code", "data/rows.csv", "record/notes.d", "record/literature.d/LIT-001.md", "link.py"]
    acts = sorted((record.root / LOG).glob("*.json"))
    match generator.randrange(13):
        case 0:
            theory(
                record,
                generator.choice([GOOD, None]),
                code=code,
                body=f"Proof {step}.",
                status=generator.choice(["Active", None]),
            )
        case 1 | 2 | 3 if path.exists():
            used = [file for name in generator.sample(inputs, 2) if (file := record.root / name).exists()]
            attached(record, {"auc": generator.choice([0.1, 0.9]) + step / 1000}, target=code, inputs=used)
        case 4 if path.exists() and "Needs a review:" in str(record.check(code).missing):
            record.review(code, "read it")
        case 5:
            put(record, generator.choice(["code/a.py", "code/b.py", "code/c.log", "data/rows.csv"]), str(step))
        case 6:
            (record.root / generator.choice(["code/b.py", "data/rows.csv", path])).unlink(missing_ok=True)
        case 7 if acts:
            generator.choice(acts).unlink()
        case 8:
            put(record, generator.choice([".gitignore", "../.gitignore"]), generator.choice(["", "*.log", "data/"]))
        case 9:
            write(record, generator.choice(["LIT-001", "NOTE-002"]), body=str(step))
        case 10 if step % 3 == 0:
            put(record, "holdsup.yaml", f"title: Step {step}")
        case 11 if entries := record.evidence():
            shutil.rmtree(record.entry(generator.choice(entries)["id"]).folder)


def everything(state):
    board = Checker(state).board()
    statuses = {id: (state.staleness.shown_status(id), state.staleness.reason(id)) for id in state.entries}
    reports = [report.to_json() | {"notes": []} for report in board.items]
    return reports, board.problems, statuses, sorted(state.graph.rows("SELECT * FROM items"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("DIFF_SEEDS", "3"))))
def test_the_earlier_record_is_what_a_clone_of_that_commit_sees(tmp_path, seed):
    generator = random.Random(seed)
    record = Record.init(tmp_path / "repository/within")
    repository = record.root.parent
    git(repository, "init", "-q", "-b", "main")
    for name in ("code/a.py", "code/b.py", "data/rows.csv"):
        put(record, name)
    (record.root / "link.py").symlink_to("code/a.py")
    write(record, "LIT-001")
    write(record, "NOTE-001")
    for number in range(1, 5):
        theory(record, GOOD if number % 2 else None, code=f"THEORY-00{number}", body="Proof.")
    record.review("THEORY-002", "read it")
    for step in range(1, 36):
        change_at_random(record, generator, step)
        if step % 8 == 0:
            git(repository, "add", "-A")
            git(repository, "commit", "-qm", "Work", "--allow-empty")
    git(tmp_path, "clone", "-q", repository, "clone")
    now = {report.code: report.verdict for report in record.check_all().items}
    for base in git(repository, "rev-list", "HEAD").split():
        git(tmp_path / "clone", "checkout", "-q", base)
        clone = Record.open(tmp_path / "clone/within")
        with record_at(record.state(), base) as earlier:
            assert everything(earlier.state) == everything(clone.state())
        then = {report.code: report.verdict for report in clone.check_all().items}
        pairs = [(code, then.get(code), now.get(code)) for code in sorted(then | now)]
        assert sorted(verdicts(record.diff(base).verdicts)) == [pair for pair in pairs if pair[1] != pair[2]]
