"""Two branches make ordinary slips at random. An item with a failure is never met until someone answers for it.

SLIP_RUNS=1000 runs it for longer.
"""

import contextlib
import os
import random
import re
import shlex
import shutil
import subprocess
from copy import deepcopy
from dataclasses import dataclass, field

import pytest
from support import git, holdsup

from holdsup.errors import HoldsupError

STEPS = 60
TITLES = ["Dropout helps", "Width helps", "Depth hurts", "Heads copy", "Layers add up", "Counts cause it"]


class Killed(BaseException):
    pass


@dataclass
class Branch:
    """What is true on one branch. A theory is known by a mark in its body, which holdsup does not read."""

    failures: set = field(default_factory=set)  # of (mark, entry id, act name)
    passes: set = field(default_factory=set)  # of marks
    answered: set = field(default_factory=set)  # of (mark or None, entry id)
    committed: set = field(default_factory=set)  # names of acts


class Lab:
    def __init__(self, record, rng, monkeypatch):
        self.record = record
        self.rng = rng
        self.monkeypatch = monkeypatch
        self.root = record.root
        self.theories = self.root / "record/theory.d"
        self.evidence = self.root / "record/evidence.d"
        self.trail = []
        self.met_count = 0
        self.deleted = []
        git(self.root, "init", "-qb", "one")
        self.name = "one"
        self.branches = {"one": Branch()}
        self.new_theory()
        self.commit()
        git(self.root, "branch", "two")
        self.branches["two"] = deepcopy(self.branch)

    @property
    def branch(self):
        return self.branches[self.name]

    def files(self):
        return sorted(self.theories.glob("THEORY-*.md"))

    def any_file(self):
        return self.rng.choice(self.files()) if self.files() else self.new_theory()

    def mark(self, path):
        return re.search(r"Mark (\w+)", path.read_text())[1]

    def free_path(self, skip=0):
        self.theories.mkdir(parents=True, exist_ok=True)
        paths = (self.theories / f"THEORY-{number:03d}.md" for number in range(1, 200))
        return [path for path in paths if not path.exists()][skip]

    def new_title(self):
        return f"{self.rng.choice(TITLES)} in case {self.rng.randrange(10**6)}"

    def new_theory(self):
        path = self.free_path()
        checks = "checks:\n  met_if: {evidence: eval, where: split == 'test', expect: acc > 0.8}"
        mark = self.rng.randrange(10**9)
        path.write_text(f"---\nstatus: Proposed\ntitle: {self.new_title()}\n{checks}\n---\nMark m{mark}\n")
        return path

    def import_pass(self):
        path = self.any_file()
        acc = self.rng.choice([0.9, 0.95, 0.9 + self.rng.random() / 20])
        with contextlib.suppress(HoldsupError):  # it was retracted
            self.record.add_evidence("eval", {"acc": acc}, facets={"split": "test"}, attach=path.stem)
            self.branch.passes.add(self.mark(path))

    def import_failure(self):
        rng = self.rng
        path = self.any_file()
        kind, split, stance = rng.choice(
            [("eval", "test", None)] * 3 + [("evals", "test", None), ("eval", "Test", None), ("other", "x", "contests")]
        )
        how = rng.choice(["at once", "in two steps", "killed"])
        metrics = {"acc": rng.random() / 2}
        if how == "in two steps":
            self.record.attach(self.record.add_evidence(kind, metrics, facets={"split": split}).id, path.stem, stance)
        else:
            with self.killed_after(rng.randrange(4) if how == "killed" else 99):
                self.record.add_evidence(kind, metrics, facets={"split": split}, attach=path.stem, stance=stance)
        state = self.record.state()
        for entry in state.entries.values():
            if entry.metric("acc") and entry.metric("acc").value == metrics["acc"]:
                (act,) = state.ledger.acts_on_entry(entry.id, "attach")  # filed, and so attached
                self.branch.failures.add((self.mark(path), entry.id, act["name"]))
                self.trail.append(f"{entry.id} fails {path.stem}: {kind}, {split}, {stance}, {how}")

    @contextlib.contextmanager
    def killed_after(self, renames):
        left = [renames]

        def counting(rename):
            def counted(*arguments):
                left[0] -= 1
                if left[0] < 0:
                    raise Killed
                rename(*arguments)

            return counted

        with self.monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(os, "rename", counting(os.rename))
            patch.setattr(os, "replace", counting(os.replace))
            yield

    def supersede_or_soften(self):
        """Do to a failure what needs no reason."""
        for mark, id, _ in self.rng.sample(sorted(self.branch.failures), min(1, len(self.branch.failures))):
            with contextlib.suppress(HoldsupError):
                if self.rng.random() < 0.5:
                    kind = self.record.entry(id).kind
                    metrics = {"acc": 0.9 + self.rng.random() / 20}
                    self.record.add_evidence(kind, metrics, facets={"split": "test"}, supersedes=id)
                    self.branch.passes |= {mark for mark, failure, _ in self.branch.failures if failure == id}
                for path in [path for path in self.files() if self.mark(path) == mark]:
                    self.record.attach(id, path.stem, "supports")

    def retitle(self):
        path = self.any_file()
        path.write_text(re.sub(r"title: .*", f"title: {self.new_title()}", path.read_text()))

    def renumber(self):
        self.any_file().rename(self.free_path(self.rng.randrange(2)))

    def delete_or_restore_theory(self):
        if self.deleted and self.rng.random() < 0.5:
            text = self.deleted.pop()
            if not any(self.mark(path) in text for path in self.files()):
                self.free_path().write_text(text)
        else:
            path = self.any_file()
            self.deleted.append(path.read_text())
            path.unlink()

    def delete_evidence(self):
        choices = [*self.evidence.glob("ev-*"), *self.evidence.glob("log*"), *self.evidence.glob("log*/*.json")]
        for path in self.rng.sample(sorted(choices), min(1, len(choices))):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        # Nothing can notice the loss of what was never committed, once every trace of it is deleted.
        traces = self.traces() | self.branch.committed
        self.branch.failures = {failure for failure in self.branch.failures if failure[2] in traces}

    def traces(self):
        held = " ".join(path.read_text() for path in self.evidence.glob("ev-*/evidence.json"))
        return {path.stem for path in self.evidence.glob("log*/*.json")} | set(re.findall(r"attach-\w{16}", held))

    def follow_advice(self):
        """Run the command that a report ends with, as it is printed."""
        path = self.any_file()
        report = self.record.check(path.stem)
        for command in re.findall(r"`holdsup ([^`]+)`", report.next_step)[:1]:
            words = shlex.split(command)
            self.trail.append(command)
            if words[0] in ("exec", "promote", "lint"):
                return
            if words[0] == "adopt":  # the model is honest: it adopts only what is its own
                return self.adopt(path, words)
            holdsup(*words)
            if words[0] == "attach":
                self.branch.passes.add(self.mark(path))
            if "--reason" in words:
                self.branch.answered.add((None if words[0] == "retract" else self.mark(path), words[1]))

    def adopt(self, path, words):
        before = {attached.evidence for attached in self.record.state().ledger.attached_to(path.stem)}
        others = {id for mark, id, _ in self.branch.failures if mark != self.mark(path)}
        if "--from" not in words and not before & others:
            holdsup(*words)
            self.branch.passes.add(self.mark(path))

    def commit(self):
        git(self.root, "add", "-A")
        git(self.root, "commit", "-qm", "Work", "--allow-empty")
        self.branch.committed |= self.traces()

    def switch(self):
        self.commit()
        self.name = "one" if self.name == "two" else "two"
        git(self.root, "checkout", "-q", self.name)

    def merge(self):
        """Merge the other branch. Of a theory on both, ours is kept; another with a taken number gets a free one."""
        self.commit()
        other = "one" if self.name == "two" else "two"
        ours = {path: path.read_text() for path in self.files()}
        names = git(self.root, "ls-tree", "--name-only", other, "record/theory.d/").split()
        theirs = {self.root / name: git(self.root, "show", f"{other}:{name}") for name in names}
        with contextlib.suppress(subprocess.CalledProcessError):
            git(self.root, "merge", "-q", "--no-commit", "--no-ff", other)
        shutil.rmtree(self.theories, ignore_errors=True)
        self.theories.mkdir(parents=True)
        for path, text in ours.items():
            path.write_text(text)
        marks = set(map(self.mark, ours))
        for path, text in theirs.items():
            if not any(mark in text for mark in marks):
                (self.free_path() if path.exists() else path).write_text(text)
        for name, facts in vars(self.branches[other]).items():
            vars(self.branch)[name] |= facts
        self.commit()

    def hold_to_the_rule(self):
        reports = {report.code: report for report in self.record.check_all().items}
        for path in self.files():
            report = reports[path.stem]
            assert report.next_step
            if report.verdict == "met":
                self.met_count += 1
                mark = self.mark(path)
                failures = {id for owner, id, _ in self.branch.failures if owner == mark}
                answered = {id for owner, id in self.branch.answered if owner in (None, mark)}
                assert failures <= answered, "\n".join([*self.trail, path.stem])
                assert mark in self.branch.passes, "\n".join([*self.trail, path.stem])

    def step(self):
        weights = {
            self.import_pass: 6,
            self.import_failure: 2,
            self.follow_advice: 5,
            self.supersede_or_soften: 1,
            self.new_theory: 1,
            self.retitle: 1,
            self.renumber: 2,
            self.delete_or_restore_theory: 1,
            self.delete_evidence: 2,
            self.commit: 1,
            self.switch: 2,
            self.merge: 2,
        }
        (action,) = self.rng.choices(list(weights), list(weights.values()))
        action()
        self.trail.append(f"{action.__name__}: {[(path.stem, self.mark(path)) for path in self.files()]}")
        self.hold_to_the_rule()


@pytest.mark.parametrize("seed", range(int(os.environ.get("SLIP_RUNS", "6"))))
def test_no_slip_reaches_met(record, monkeypatch, seed):
    monkeypatch.setattr(os, "urandom", random.Random(seed).randbytes)  # so that ids, and their order, repeat
    for module in ("evidence.log", "actions.filing"):
        monkeypatch.setattr(f"holdsup.records.{module}.timestamp", lambda: "2027-01-01T00:00:00+00:00")
    monkeypatch.setattr("holdsup.records.evidence.git.head_commit", lambda root: None)
    lab = Lab(record, random.Random(seed), monkeypatch)
    lab.import_pass()
    lab.hold_to_the_rule()
    assert lab.met_count == 1
    for _ in range(STEPS):
        lab.step()
