"""The acts and entries that came with objections, rows, indexes and maps, as a user has them stored.

tests/stored/format-2-objections is never regenerated: every later release must read it as it is.
"""

import shutil

import pytest
from support import REPOSITORY, files_of

from holdsup.engine import Lre
from holdsup.records import Record

STORED = REPOSITORY / "tests/stored/format-2-objections"


@pytest.fixture
def stored(tmp_path):
    return Record.open(shutil.copytree(STORED, tmp_path / "record"))


def test_it_opens_whole_and_stays_unchanged(stored, tmp_path):
    assert {report.code: report.verdict for report in stored.check_all().items} == {
        "THEORY-001": "met",  # an objection was dismissed
        "THEORY-002": "met",  # its evidence was adopted under a new title
        "THEORY-003": "met",  # a lost act was discarded
        "THEORY-004": "waiting",  # a copy of its entry was retracted
        "THEORY-005": "met",  # by a review
        "THEORY-006": "met",  # by the rows of a table
    }
    assert sorted(entry["state"] for entry in stored.evidence()) == ["current"] * 9 + ["retracted"] * 2
    assert not stored.lint()
    assert stored.render(tmp_path / "site").files > 20
    assert files_of(stored.root) == files_of(STORED)


@pytest.mark.parametrize(
    ("act", "code"), [("dismiss", "THEORY-001"), ("adopt", "THEORY-002"), ("discard", "THEORY-003")]
)
def test_each_verdict_rests_on_its_act_which_the_copy_of_the_log_restores(stored, act, code):
    (path,) = stored.root.glob(f"record/evidence.d/log/{act}-*")
    path.unlink()
    assert stored.check(code).verdict == "waiting"
    stored.restore()
    assert path.read_bytes() == (STORED / path.relative_to(stored.root)).read_bytes()


def test_the_review_covers_the_body(stored):
    path = stored.root / "record/theory.d/THEORY-005.md"
    path.write_text(path.read_text("utf-8").replace("by induction", "withdrawn"))
    assert stored.check("THEORY-005").verdict == "waiting"


def test_unknown_counts_stay_unknown(stored):
    imported, from_index = (stored.entry(id).table("pairs").units for id in ("ev-c4455821d0", "ev-f8ee229e4a"))
    assert imported.to_numpy(object, na_value=None).tolist() == [5120, 870, None]
    assert from_index.to_numpy(object, na_value=None).tolist() == [1, None, 0]


def test_nested_rows_a_sweep_and_a_chat_models_map(stored):
    assert stored.entry("kind:suite").table("tasks_seeds").f1.tolist() == [0.25, 0.75, 0.5]
    sweep = stored.entry("kind:lre")
    assert sweep.metrics["faithfulness"].value == pytest.approx(7 / 13)
    assert sweep.table("maps").relation.tolist() == ["capital"]
    assert len(sweep.table("examples")) == 3
    lre = Lre.load(stored.root / "chat-map.safetensors")
    assert (lre.relation.name, lre.layer, lre.is_for_chat) == ("capital", 0, True)
