"""Every fenced block of the manual is run or, where that cannot be done, parsed. tests/doc_examples.py says how."""

import gzip
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from doc_examples import Block, Reader, blocks_of, shows
from doc_parsing import parse_block
from support import CLAIMS, REPOSITORY, attached, commit, git, theory, write

from holdsup.records import Record

PAGES = sorted(
    path.relative_to(REPOSITORY).as_posix() for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
)
REASONS_NOT_TO_RUN = {"installs", "needs-network", "needs-gpu", "needs-corpus", "needs-github", "takes-minutes"}
# These pages need models, corpora or packages, so a test of their own runs their blocks of these languages.
# Their other blocks are parsed here.
RUN_ELSEWHERE = {
    "docs/architecture.md": ("test_docs.py", {""}),
    "docs/library.md": ("test_library_docs.py", {"python"}),
    "docs/maps.md": ("test_maps_docs.py", {"sh", "python", "text"}),
    "docs/methods/analyses.md": ("engine/test_fact_correlation.py", {"sh", "yaml", ""}),
    "docs/methods/counts.md": ("engine/test_study_docs.py", {"sh", "bash", "csv", "jsonl", "text"}),
    "docs/methods/intervals.md": ("engine/test_fact_correlation.py", {"yaml"}),
    "docs/methods/lre.md": ("test_library_docs.py", {"sh", "csv", "text"}),
    "docs/plugins.md": ("test_plugins.py", {"toml", "python", "sh", "yaml"}),
    "docs/studies.md": ("engine/test_study_docs.py", {"sh", "yaml", "text"}),
}
# These pages say how measurements were made, which took real models and corpora.
ONLY_PARSED = {"docs/benchmarks.md", "docs/experiments.md"}


def a_script_and_its_data(record):
    (record.root / "answers.csv").write_text("word,tense,guess\n" + "ran,past,past\n" * 9 + "put,past,present\n")
    (record.root / "probe.py").write_text(
        "import csv, json\n"
        "right = [row['tense'] == row['guess'] for row in csv.DictReader(open('answers.csv'))]\n"
        "json.dump({'accuracy': sum(right) / len(right)}, open('probe.json', 'w'))\n"
    )


def a_theory(record):
    theory(record, {"evidence": "tense-probe", "expect": "auc > 0.8"}, title="Tense is a direction")


def a_paper_a_note_and_a_theory(record):
    write(record, "LIT-001", title="A paper on probes")
    write(record, "NOTE-001", "paper: LIT-001", CLAIMS, title="What the paper shows")
    write(record, "THEORY-001", "source: [LIT-001]", "NOTE-001 makes this likely.\n", title="Tense is a direction")


def all_that_and_an_entry(record):
    a_paper_a_note_and_a_theory(record)
    attached(record, {"auc": 0.91}, kind="tense-probe")


def two_theories_in_git(record):
    theory(record, {"evidence": "eval", "expect": "acc > 0.8"}, title="Dropout helps", prose="Accuracy is above 0.8.")
    write(record, "THEORY-002", "extends: [THEORY-001]", title="More dropout helps more")
    attached(record, {"acc": 0.9}, kind="eval")
    git(record.root, "init", "-q", "-b", "main")
    commit(record.root)


def a_corpus_of_english(record):
    families = pd.read_csv(REPOSITORY / "holdsup/templates/example/families.csv")
    words = [*families["first"], *families["second"], *(f"word{number}" for number in range(100))]
    text = " ".join(np.random.default_rng(0).choice(words, 20_000))
    (record.root / "corpus.jsonl.gz").write_bytes(gzip.compress(json.dumps({"text": text}).encode()))


# What each page says that its reader's record holds. Any other page starts in an empty record.
PREPARE = {
    "docs/checks.md": lambda record: write(record, "NOTE-001"),
    "README.md": a_script_and_its_data,
    "docs/commands.md": all_that_and_an_entry,
    "docs/evidence.md": a_paper_a_note_and_a_theory,
    "docs/graph.md": all_that_and_an_entry,
    "docs/importing.md": a_theory,
    "docs/markdown.md": a_paper_a_note_and_a_theory,
    "docs/methods/attributes.md": a_corpus_of_english,
    "docs/owner.md": two_theories_in_git,
    "docs/scripts.md": a_theory,
    "docs/site.md": all_that_and_an_entry,
}
START_IN_AN_EMPTY_FOLDER = {"docs/tutorial.md"}


def follow_page(page, folder, reader_class=Reader):
    """Follow a page in a folder, and return the reader."""
    folder.mkdir()
    if page not in START_IN_AN_EMPTY_FOLDER:
        with Record.init(folder) as record:
            PREPARE.get(page, lambda _: None)(record)
    reader = reader_class(folder)
    for block in blocks_of(page):
        if "not-run" in block.settings:
            assert block.settings["not-run"] in REASONS_NOT_TO_RUN, block
            with Record.init(folder.with_name("parsing")) as record:
                assert parse_block(block, record), f"{block} cannot be parsed"
        else:
            reader.follow(block)
    return reader


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("page", [page for page in PAGES if page not in {*RUN_ELSEWHERE, *ONLY_PARSED}])
def test_a_reader_can_follow_the_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("LINES", "50")
    follow_page(page, tmp_path / "research")


@pytest.mark.parametrize("page", sorted(ONLY_PARSED))
def test_the_commands_of_a_measurement_can_be_parsed(page, record):
    assert [str(block) for block in blocks_of(page) if not parse_block(block, record)] == []


@pytest.mark.parametrize("page", RUN_ELSEWHERE)
def test_what_a_pages_own_test_does_not_run_can_be_parsed(page, record):
    test, languages = RUN_ELSEWHERE[page]
    assert page.rpartition("/")[2] in (REPOSITORY / "tests" / test).read_text("utf-8")
    left_over = [block for block in blocks_of(page) if block.language not in languages]
    assert [str(block) for block in left_over if not parse_block(block, record)] == []


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("console", "$ holdsup lint\nOne problem.\n"),
        ("sh", "holdsup show THEORY-404\n"),
        ("yaml", "checks: {}\n"),
        ("", "holdsup lint\n"),
    ],
)
def test_a_block_that_is_wrong_or_is_not_run_fails(record, language, text):
    with pytest.raises(AssertionError):
        Reader(record.root).follow(Block("page.md", 1, language, {}, text))


def test_an_option_that_does_not_exist_is_not_parsed(record):
    with pytest.raises(Exception, match="No such option"):
        parse_block(Block("page.md", 1, "sh", {}, "holdsup lre --model m --relations r --colour red\n"), record)


def test_only_ids_dates_and_what_is_left_out_may_differ():
    assert shows("ev-0000000000  pass\n...\non 2027-01-01\n", "ev-1111111111  pass\na\nb\non 2031-05-06\n")
    assert not shows("ev-0000000000  pass\n", "ev-0000000000  fail\n")
    assert not shows("met\n", "met\nnote: more\n")
