"""An edit gathers only the pages that it reaches, and the site is still what gathering them all gives."""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import time

import pytest
from ruled import put_item, put_page, ruled_record
from support import CLAIMS, commit, files_of, git, theory, write

from holdsup.records import Record
from holdsup.records.site import item_pages, list_pages
from holdsup.records.site.build_cache import BuildCache, cache_file
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.gathering import site_context, site_parts
from holdsup.records.site.parts import PartTracker
from holdsup.records.site.signatures import PageHasher
from holdsup.records.site.templates import find_templates

SEEDS = range(int(os.environ.get("SITE_RUNS", 3)))
EDITS = 40
LITS = ["LIT-001", "LIT-002", "LIT-003"]
NOTES = ["NOTE-001", "NOTE-002"]
CLAIM_ITEMS = ["CLAIM-001", "CLAIM-002", "CLAIM-003", "CLAIM-tmpabcde"]
CODES = [*LITS, *NOTES, *CLAIM_ITEMS, "QUESTION-001"]
PAGES = ["2026/10/07/a.md", "2026/10/08/b.md"]


class Editor:
    """Makes random changes to a record. Each changes one thing, so that a missed dependency is not masked."""

    def __init__(self, record, seed):
        self.record = record
        self.chance = random.Random(seed)
        self.fields = {code: {} for code in CODES}
        self.bodies = dict.fromkeys(CODES, "")
        self.entries = []
        for code in CODES:
            for _ in range(3):
                self.change_field(code)
            self.change_body(code)

    def edit(self):
        edits = [self.change_field] * 6 + [self.change_body] * 3
        edits += [self.delete, self.double, self.change_journal, self.add_entry, self.change_evidence]
        self.chance.choice(edits)(self.chance.choice(CODES))

    def save(self, code):
        changes = "\n".join(f"{name}: {value}" if value else name for name, value in self.fields[code].items())
        return put_item(self.record, code, changes, self.bodies[code])

    def change_field(self, code):
        pick = self.chance.choice
        choices = {
            "title": pick(["One", "Two"]),
            "status": pick(["Active", "Proposed", "Rejected", "Read"]),
            "formerly": pick(["", code.partition("-")[0] + pick(["-003", "-009", "-tmpabcde"])]),
            "summary": f"After {pick(CODES)}.",
        }
        if code in LITS:
            choices |= {"tags": pick(["birds", "[Birds, maps]", "tides"]), "first_author": pick(["Bell", "Okoro"])}
        if code in NOTES:
            choices["paper"] = pick([*LITS, "LIT-009", "LIT-Bell-2021-002"])
        if code in CLAIM_ITEMS:
            clause = pick([{"item": pick(CODES), "status": "Active"}, {"evidence": "probe", "expect": "a > 0.5"}])
            choices |= {name: pick([*CLAIM_ITEMS, "CLAIM-009"]) for name in ("rests_on", "supports")}
            choices |= {"source": pick([*LITS, *NOTES, *CLAIM_ITEMS]), "answers": pick(["", "QUESTION-001"])}
            choices |= {"checks": json.dumps({"met_if": clause}), "promote_when": pick(["", "It holds."])}
        name = pick(list(choices))
        self.fields[code][name] = choices[name]
        self.save(code)

    def change_body(self, code):
        pick = self.chance.choice
        sentences = [f"As {pick([*CODES, 'LIT-009', 'CLAIM-009', 'LIT-Bell-2021-002'])} has it." for _ in range(3)]
        sentences += [f"See [[{pick(NOTES)}#C1]].", f"![[{pick(CODES)}]]", f"[A day](../diary.d/{pick(PAGES)})."]
        sentences += [CLAIMS, CLAIMS.replace("strong", "weak"), "## Part\n\nWords."]
        if self.entries:
            sentences.append(f"It is [0.9](../evidence.d/{pick(self.entries)}/evidence.json#a).")
        self.bodies[code] = "\n\n".join(self.chance.sample(sentences, 3))
        self.save(code)

    def delete(self, code):
        self.save(code).unlink()

    def double(self, code):
        path = self.save(code)
        twin = path.with_name(f"{code}-again.md")
        if twin.exists():
            twin.unlink()
        else:
            twin.write_text(f"---\ntitle: Twin\nstatus: Rejected\n---\nOn {self.chance.choice(CODES)}.")

    def change_journal(self, code):
        path = put_page(self.record, f"# Day {self.chance.randrange(2)}\n\nRead {code}.", self.chance.choice(PAGES))
        if self.chance.random() < 0.3:
            path.unlink()

    def add_entry(self, code):
        (self.record.root / "a.py").write_text("1")
        self.save(code)
        parents = self.entries[-1:] if self.chance.random() < 0.3 else []
        metrics = {"a": self.chance.random()}
        self.entries.append(
            self.record.add_evidence("probe", metrics, inputs=["a.py"], parents=parents, attach=code).id
        )

    def change_evidence(self, _):
        if self.entries and self.chance.random() < 0.4:
            self.record.retract(self.entries.pop(), "A slip.")
        else:
            (self.record.root / "a.py").write_text(self.chance.choice("12"))


def signatures_of_every_page(record):
    catalogue = Catalogue(record.state())
    catalogue.loads_in_bulk = True
    hasher = PageHasher(site_context(catalogue), find_templates(record.root), "html")
    pages = [page for part in site_parts(catalogue, as_html=True) for page in part.gather()]
    return {page.name: hasher.signature(page.context) for page in pages}


def clean_site(record, folder):
    shutil.copytree(record.root, folder, ignore=shutil.ignore_patterns(".holdsup", "site"))
    return files_of(Record.open(folder).render().home.parent)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_leave_no_page_behind(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(item_pages, "MAX_BACKLINKS", 3)
    monkeypatch.setattr(list_pages, "MAX_TASKS", 1)
    monkeypatch.setattr(list_pages, "MAX_BOARD_ROWS", 1)
    (tmp_path / "own").mkdir()
    monkeypatch.chdir(tmp_path / "own")
    record = ruled_record(tmp_path / "own")
    config = record.root / "luria.yaml"
    source = "      source: {scheme: [LIT, NOTE, CLAIM], required: false}\n"
    borrowed = '      first_author: {derive: "{first_author}", from: paper}\n'
    text = config.read_text("utf-8").replace("      grounds:", source + "      grounds:")
    text = text.replace("      sightings: {required_when: {tags: [flagged]}}", borrowed.rstrip())
    text = text.replace("    dir: record/note\n", "    dir: record/note\n    axis: first_author\n")
    config.write_text(text, "utf-8")
    editor = Editor(record, seed)
    for step in range(EDITS):
        editor.edit()
        time.sleep(0.025)  # the stamp of a newer file is not trusted
        record.render()
        with contextlib.closing(BuildCache(cache_file(record.cache, record.root / "site"))) as cache:
            kept = {name: page.signature for name, page in cache.previous.pages.items()}
        assert kept == signatures_of_every_page(record), step
    assert files_of(record.root / "site") == clean_site(record, tmp_path / "clean")


def test_an_edit_gathers_only_what_it_reaches(record, monkeypatch):
    write(record, "LIT-001")
    write(record, "LIT-002")
    for number in range(1, 6):
        write(record, f"NOTE-00{number}", "paper: LIT-001", "On LIT-001.")
    time.sleep(0.05)
    record.render()
    gathered = []
    gather = PartTracker.gather
    monkeypatch.setattr(PartTracker, "gather", lambda self, part: gathered.append(part.name) or gather(self, part))
    record.render()
    assert gathered == []
    write(record, "NOTE-003", "paper: LIT-001", "On LIT-001. Also LIT-002.")
    record.render()
    assert [name for name in gathered if name[0].isupper()] == ["LIT-002", "NOTE-003"]
    assert not [name for name in gathered if name.startswith("lists by")]
    write(record, "NOTE-003", "paper: LIT-001", "On LIT-001. Also LIT-002.", title="A new title")
    gathered.clear()
    record.render()
    assert "lists by scheme" in gathered
    assert "home" not in gathered


def test_a_new_title_reaches_the_worklist(record, monkeypatch):
    monkeypatch.setattr(list_pages, "MAX_TASKS", 1)
    for title in ("The first title", "The second title"):
        for code in ("THEORY-001", "THEORY-002"):
            write(record, code, title=f"{title} of {code.lower()}")
        record.render()
        assert title in (record.root / "site/index.html").read_text("utf-8")
    write(record, "THEORY-002", title="The third title")
    record.render()
    assert "The third title" in (record.root / "site/todo.undecided.html").read_text("utf-8")


def test_a_damaged_cache_costs_only_time(record):
    write(record, "LIT-001")
    expected = files_of(record.render().home.parent)
    cache_file(record.cache, record.root / "site").write_bytes(b"not a database" * 100)
    (record.root / "site/LIT-001.html").write_text("x")
    assert [record.render().written for _ in range(3)] == [1, 0, 0]
    assert files_of(record.root / "site") == expected


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_an_ignored_item_shows_nowhere(record, format):
    git(record.root, "init")
    write(record, "LIT-001", "tags: open")
    write(record, "NOTE-001", "paper: LIT-001\ntags: SECRET", f"SECRET on LIT-001.\n\n{CLAIMS}", title="SECRET")
    theory(record, prose="SECRET", title="SECRET", body="After LIT-001.")

    def published():
        files = files_of(record.render(format=format).home.parent)
        return (b"".join(files.values()) + "".join(files).encode()).upper()

    assert b"SECRET" in published()
    (record.root / ".gitignore").write_text("site*/\nNOTE-001.md\ntheory.d/\n")
    assert not any(word in published() for word in (b"SECRET", b"NOTE-001", b"THEORY-001", b"COUNTS CAUSE"))
    assert record.check("THEORY-001").verdict == "waiting"
    git(record.root, "add", "-f", "record/notes.d")
    commit(record.root)
    assert b"NOTE-001" in published()


def test_killed_and_concurrent_builds_leave_a_folder_that_the_next_completes(record, tmp_path):
    for number in range(1, 250):
        write(record, f"LIT-{number:03d}", body=f"After LIT-{number - 1:03d}.")
    expected = clean_site(record, tmp_path / "clean")
    command = [sys.executable, "-m", "holdsup", "render"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as killed:
        while killed.poll() is None and not (record.root / "site/.holdsup-site").exists():
            time.sleep(0.001)
        killed.kill()
    with open(record.root / "site/.holdsup-site", "a") as manifest:
        manifest.write("LIT-0")
    builds = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [build.wait(timeout=120) for build in builds] == [0, 0, 0]
    assert files_of(record.root / "site") == expected
