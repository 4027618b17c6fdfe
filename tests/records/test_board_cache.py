"""The cache of verdicts gives what computing gives, whatever is edited. BOARD_RUNS=200 runs the edits for longer."""

import contextlib
import datetime
import os
import random
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from support import commit, git, theory, write

from holdsup.errors import HoldsupError
from holdsup.records import Record
from holdsup.records.checks import board_cache
from holdsup.records.checks.board_cache import board_of
from holdsup.records.checks.verdicts import Checker
from holdsup.records.evidence import surroundings

STEPS = 50
PASSES = {"evidence": "probe", "expect": "auc > 0.8"}
CONDITIONS = [
    PASSES,
    {"evidence": "probe", "expect": "auc > 0.5", "at_least": 2},
    {"evidence": "probe", "expect": "min(score) > 0"},
    {"evidence": "probe", "over": "entries", "expect": "mean(auc) > 0.7"},
    [PASSES, {"review": "reader"}],
    [PASSES, {"item": "LIT-001", "status": "Active"}],
    {"evidence": "other"},
]
BODIES = [
    "Plain.",
    "See [the plan](../../plan.md#aims).",
    "See ![a plot](../../plot.png).",
    "See LIT-002.",
    "See [its scope](../literature.d/LIT-001.md#scope).",
    "See LIT-009. <!-- unresolved-ok-file: LIT-009 until 2031-01-01 -->",
]
# Each file that a verdict may read, with the contents that it may have. None deletes it.
FILES = {
    "probe.py": ["x = 1\n", "x = 2\n", None],
    "data/a.csv": ["a\n1\n", "a\n2\n", None],
    "data/b.csv": ["b\n1\n", None],
    "../outside.txt": ["one", "two", None],
    "plan.md": ["# Aims\n", "# Ends\n", None],
    "plot.png": ["a picture", None],
    "study.yaml": ["steps:\n  a: {kind: other, attach: THEORY-007}\n", "steps: {}\n", None],
    ".gitignore": ["data/b.csv\n", "*.csv\n", None],
    "holdsup.yaml": ["title: One\n", "lint: {mute: [broken-targets]}\n"],
}


@pytest.fixture
def computed(monkeypatch):
    """Counts the boards that are computed."""
    calls = []
    board = Checker.board
    monkeypatch.setattr(Checker, "board", lambda self: calls.append(1) or board(self))
    return calls


def set_date(monkeypatch, year):
    class Date(datetime.date):
        @classmethod
        def today(cls):
            return cls(year, 6, 1)

    monkeypatch.setattr(surroundings, "date", Date)


def save(path, text):
    """Write a file, or delete it. A file that is written again keeps its time of modification."""
    if text is None:
        path.unlink(missing_ok=True)
        return
    before = path.stat() if path.exists() else None
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    if before:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


class Editor:
    """Makes a record that uses every kind of dependency, and edits it at random."""

    def __init__(self, record, rng, monkeypatch):
        self.record = record
        self.root = record.root
        self.rng = rng
        self.monkeypatch = monkeypatch
        self.codes = [f"THEORY-{number:03d}" for number in range(1, len(CONDITIONS) + 1)]
        self.hidden = []
        git(self.root, "init", "-q")
        for name, (text, *_) in FILES.items():
            save(self.root / name, text)
        write(record, "LIT-001", body="## Scope\n")
        write(record, "LIT-002")
        for code, condition, body in zip(self.codes, CONDITIONS, [*BODIES, ""], strict=True):
            theory(record, condition, code=code, body=body)
            self.add(code, 0.9 + rng.random() / 20, inputs=[self.root / "probe.py", self.root / "data"])
        self.add("THEORY-001", 0.99, inputs=[self.root / "../outside.txt"])
        record.review("THEORY-005", "read it", by="A")
        commit(self.root)

    def add(self, code, auc, **more):
        tables = {"rows": pd.DataFrame({"score": [auc - 0.5, 1.0]})} if code == "THEORY-003" else {}
        self.record.add_evidence("probe", {"auc": auc}, tables=tables, attach=code or (), **more)

    def any_entry(self):
        return self.rng.choice(sorted(self.record.state().entries))

    def edit_file(self):
        name = self.rng.choice(list(FILES))
        save(self.root / name, self.rng.choice(FILES[name]))

    def undo_edits_of_files(self):
        for name, (text, *_) in FILES.items():
            save(self.root / name, text)

    def edit_theory(self):
        rng = self.rng
        status = rng.choice(["Proposed", "Proposed", "Active"])
        title = rng.choice([None, None, None, "Another title"])
        condition = rng.choice(CONDITIONS)
        theory(self.record, condition, code=rng.choice(self.codes), body=rng.choice(BODIES), status=status, title=title)

    def edit_paper(self):
        rng = self.rng
        status = rng.choice(["Active", "Active", "Deferred"])
        title = rng.choice([None, "About theory-001"])
        header = rng.choice(["", "", "formerly: [THEORY-002]", "formerly: [LIT-009]"])
        body = rng.choice(["## Scope\n", "## Range\n", "## Scope\nMore.\n"])
        path = write(self.record, rng.choice(["LIT-001", "LIT-002", "LIT-003"]), header, body, status, title)
        if rng.random() < 0.2:
            path.unlink()

    def act(self):
        rng = self.rng
        code = rng.choice(self.codes)
        acts = [
            lambda: self.add(rng.choice([code, code, None]), rng.random()),
            lambda: self.add(None, 0.9 + rng.random() / 20, supersedes=self.any_entry()),
            lambda: self.record.attach(self.any_entry(), code, rng.choice([None, "contests"])),
            lambda: self.record.retract(self.any_entry(), "wrong"),
            lambda: self.record.accept(self.any_entry(), "harmless"),
            lambda: self.record.review(code, "read it", by="A", against=rng.random() < 0.3),
            lambda: self.record.adopt(code, "retitled"),
            lambda: self.record.promote(code),
        ]
        with contextlib.suppress(HoldsupError):
            rng.choice(acts)()

    def damage_evidence(self):
        path = self.rng.choice(sorted((self.root / "record/evidence.d").glob("*/*")))
        self.hidden.append((path, path.read_bytes()))
        save(path, self.rng.choice([None, None, "{}"]))

    def mend_evidence(self):
        while self.hidden:
            path, data = self.hidden.pop()
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)

    def use_git(self):
        words = self.rng.choice(["add -A", "commit -qam Work", "reset -q --soft HEAD~", "rm -qrf --cached data"])
        with contextlib.suppress(subprocess.CalledProcessError):
            git(self.root, *words.split())

    def change_date(self):
        set_date(self.monkeypatch, self.rng.choice([2030, 2032]))

    def step(self):
        weights = {
            self.edit_file: 8,
            self.undo_edits_of_files: 3,
            self.edit_theory: 1,
            self.edit_paper: 3,
            self.act: 3,
            self.damage_evidence: 2,
            self.mend_evidence: 2,
            self.use_git: 3,
            self.change_date: 2,
        }
        (edit,) = self.rng.choices(list(weights), list(weights.values()))
        edit()
        if self.rng.random() < 0.5:  # or else the files are too new for their stamps to be trusted
            time.sleep(0.025)


@pytest.mark.parametrize("seed", range(int(os.environ.get("BOARD_RUNS", "4"))))
def test_the_cache_agrees_with_no_cache_after_random_edits(record, monkeypatch, computed, seed):
    editor = Editor(record, random.Random(seed), monkeypatch)
    assert sum(report.verdict == "met" for report in record.check_all().items) == 5
    hits = 0
    for _ in range(STEPS):
        editor.step()
        computed.clear()
        cached = record.check_all()
        hits += not computed
        assert cached == Checker(record.state(), notes_on_git=True).board()
    assert 0 < hits < STEPS


def test_each_file_that_a_verdict_reads_is_seen_to_change_on_its_own(record, monkeypatch):
    Editor(record, random.Random(0), monkeypatch)
    (review,) = record.root.glob("record/evidence.d/log/review-*.json")
    entry = next(iter(record.state().entries.values())).folder / "evidence.json"
    edits = [
        ("probe.py", "x = 2\n"),
        ("probe.py", None),
        ("../outside.txt", "two"),
        ("plan.md", "# Ends\n"),
        ("plot.png", None),
        ("study.yaml", None),
        ("data/c.csv", "a new file"),
        (review, review.read_text().replace('"for"', '"against"')),
        ("record/evidence.d/log-copy/review-0123456789abcdef.json", review.read_text()),
        (entry, entry.read_text().replace('"probe"', '"other"')),
    ]
    for name, text in edits:
        path = record.root / name
        original = path.read_text() if path.exists() else None
        before = record.check_all()
        save(path, text)
        after = record.check_all()
        assert after != before, name
        assert after == Checker(record.state(), notes_on_git=True).board(), name
        save(path, original)


def test_a_verdict_reads_files_and_git_only_through_the_surroundings(record, monkeypatch):
    """Entries are named by their content, and the two caches by all that they depend on. They alone are exempt."""
    editor = Editor(record, random.Random(0), monkeypatch)
    editor.add("THEORY-002", 0.99, facets={"model": "another"})
    for name in ("probe.py", "../outside.txt"):
        save(record.root / name, "changed, as in LIT-001")
    save(record.root / "data/a.csv", None)
    save(record.root / "data/c.csv", "new")
    next((record.root / "record/evidence.d/log").iterdir()).unlink()
    allowed = ("evidence/surroundings.py", "evidence/entry.py", "rows/columns.py", "checks/cache.py", "committed.py")
    seen = []

    def watched(function):
        def call(*arguments, **options):
            callers = []
            frame = sys._getframe()
            while frame := frame.f_back:
                callers.append(frame.f_code.co_filename.replace(os.sep, "/"))
            if str(record.root.parent) in str(arguments) and not any("importlib" in name for name in callers):
                seen.append(any(name.endswith(allowed) for name in callers) or (arguments, callers[:4]))
            return function(*arguments, **options)

        return call

    state = record.state()
    with monkeypatch.context() as patch:
        for name in ("os.stat", "os.lstat", "os.listdir", "os.scandir", "io.open", "builtins.open", "subprocess.run"):
            module, _, function = name.partition(".")
            patch.setattr(name, watched(getattr(sys.modules[module], function)))
        Checker(state, notes_on_git=True).board()
    assert len(seen) > 20
    assert [call for call in seen if call is not True] == []


@pytest.fixture
def met(record):
    theory(record, PASSES)
    write(record, "NOTE-001", title="A reading")
    record.add_evidence("probe", {"auc": 0.9}, attach="THEORY-001")
    assert verdict(record) == "met"
    return record


def verdict(record):
    (report,) = record.check_all().items
    return report.verdict


def test_an_edit_that_no_verdict_reads_keeps_the_board(met, computed):
    write(met, "NOTE-001", body="A later thought on THEORY-001.", title="A new title")
    assert verdict(met) == "met"
    assert not computed


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:-9], lambda data: data.replace(b'"met"', b'"xyz"'), lambda _: b""]
)
def test_a_damaged_cache_is_passed_over(met, spoil):
    file = met.root / ".holdsup/board-with-git"
    file.write_bytes(spoil(file.read_bytes()))
    assert verdict(met) == "met"


def test_a_cache_from_another_folder_or_from_other_code_is_not_trusted(met, computed, monkeypatch, tmp_path):
    verdict(Record.open(shutil.copytree(met.root, tmp_path / "copy")))
    assert len(computed) == 1
    monkeypatch.setattr(board_cache, "_source_stamps", lambda: [1])
    verdict(met)
    assert len(computed) == 2


def test_a_file_that_changes_while_the_board_is_computed_is_seen_next_time(met, monkeypatch):
    script = met.root / "probe.py"
    script.write_text("x = 1")
    met.add_evidence("probe", {"auc": 0.95}, inputs=[script], attach="THEORY-001")
    board = Checker.board
    with monkeypatch.context() as patch:
        patch.setattr(Checker, "board", lambda self: (board(self), script.write_text("x = 2"))[0])
        assert verdict(met) == "met"
    assert verdict(met) == "waiting"


def test_what_a_state_knew_before_is_read_again_for_the_cache(met):
    state = met.state()
    assert state.ledger.attached_to("THEORY-001")
    board_of(state)
    met.add_evidence("probe", {"auc": 0.1}, attach="THEORY-001")
    assert board_of(met.state()).items[0].verdict == "unmet"


def test_a_failure_of_git_is_not_kept(met):
    git(met.root, "init", "-q")
    commit(met.root)
    head = met.root / ".git/HEAD"
    sound = head.read_text()
    head.write_text("nonsense")
    assert "not known" in met.check_all().notes[0]
    head.write_text(sound)
    assert met.check_all().notes == []
