"""What the docs promise."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from scripting import put, script
from support import REPOSITORY, holdsup, holdsup_json, theory, write

from holdsup import engine
from holdsup.cli import main
from holdsup.engine.spec import parameters, resolve
from holdsup.records.graph import schema

COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}
DOCS = {
    path.relative_to(REPOSITORY).as_posix(): path.read_text("utf-8")
    for path in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", DOCS[page], re.DOTALL)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_documented(name):
    assert f"`{name}" in DOCS["docs/commands.md"]
    assert name in holdsup("--help")


def page_on(method):
    """The page that commands.md gives for a method, less the sections on the other methods there."""
    (page,) = re.findall(rf"(?m)^\|[^|]*`{method.name}`.*\((methods/\w+\.md)\)", DOCS["docs/commands.md"])
    sections = re.split(r"(?m)^(?=## )", DOCS[f"docs/{page}"])
    others = {f"## {name}" for name in engine.METHODS if name != method.name}
    return "".join(section for section in sections if section.partition("\n")[0] not in others)


@pytest.mark.parametrize("method", engine.METHODS.values(), ids=engine.METHODS)
def test_each_metric_and_option_is_documented(method):
    text = page_on(method)
    names = {
        re.sub(r"(_hard)?(_gain)?$", "", name) if method.name == "correlate" else re.sub(r"^pair_", "", name)
        for name in method.metrics
    }
    assert [name for name in names if f"`{name}`" not in text] == []
    assert [
        p.flag
        for p in parameters(method.config).values()
        if not p.option.positional and not re.search(rf"{p.flag}(?![\w-])", text)
    ] == []
    assert callable(resolve(method.implementation))
    assert set(method.headline) <= set(method.metrics)


def test_every_exported_name_loads():
    assert all(getattr(engine, name) for name in engine.__all__)


def test_the_architecture_page_names_every_command_and_only_files_that_exist():
    page = DOCS["docs/architecture.md"]
    assert [name for name in COMMANDS if f"`{name}`" not in page] == []
    paths = re.findall(r"`((?:cli|engine|records)/[\w/.]*)`", page)
    assert len(paths) > 30
    assert [path for path in paths if not (REPOSITORY / "holdsup" / path).exists()] == []


def test_links_in_the_docs_lead_somewhere():
    for page, text in DOCS.items():
        for target in re.findall(r"\]\(([^)#:]+)[)#]", re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)):
            assert (REPOSITORY / page).parent.joinpath(target).exists(), (page, target)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_tutorial_runs_from_an_empty_folder_to_a_promoted_theory(tmp_path):
    commands = f'set -e\nholdsup() {{ {shlex.quote(sys.executable)} -m holdsup "$@"; }}\n' + "".join(
        blocks("docs/tutorial.md", "sh")
    )
    (workflow,) = map(yaml.safe_load, blocks("docs/owner.md", "yaml")[:1])
    *_, render, upload = workflow["jobs"]["record"]["steps"]
    commands += f"{render['run']}\ntest -f {upload['with']['path']}/index.html"
    done = subprocess.run(["bash", "-c", commands], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the entry for gpt2 is stale" in done.stdout
    assert "the probe reaches [0.9167](" in (tmp_path / "my-record/record/theory.d/THEORY-001.md").read_text("utf-8")
    assert [
        (item["status"], item["verdict"]) for item in holdsup_json("-C", tmp_path / "my-record", "check")["items"]
    ] == [("Active", "met")]


def test_the_study_of_scripts_in_the_docs_runs(record):
    theory(record, {"evidence": "tense-probe", "at_least": 3})
    (study,) = blocks("docs/scripts.md", "yaml")
    put(record, "study.yaml", study)
    put(record, "out/.keep")
    script(record, "probe.py", "save(sys.argv[4], auc=int(sys.argv[2]))")
    script(record, "summarise.py", "print(json.dumps({'auc': sum(json.load(open(f))['auc'] for f in sys.argv[1:])}))")
    holdsup("run", "study.yaml", "--trust")
    assert record.entry("kind:summary").metrics["auc"].value == 3
    assert record.check("THEORY-001").verdict == "met"


def test_the_documented_tables_and_queries(tmp_path):
    from holdsup.records import Record

    record = Record.open(shutil.copytree(REPOSITORY / "tests/stored/format-1", tmp_path / "r"))
    write(record, "THEORY-009", "source: LIT-001")
    graph = record.state().graph
    assert [bool(graph.rows(query)) for query in blocks("docs/graph.md", "sql")] == [True] * 3
    assert [
        name for name in [*schema.TABLES, *schema.DERIVED, *schema.VIEWS] if f"`{name}`" not in DOCS["docs/graph.md"]
    ] == []


@pytest.mark.parametrize("name", ["pythia-pile.yaml", "olmo-dolma.yaml"])
def test_the_ready_studies_are_valid(record, monkeypatch, name):
    """Their models and corpora are not here, so only the looking for those is left out."""
    from holdsup.engine.pipeline.studies import reading as study_file

    for finder in ("require_on_hub", "expand_paths"):
        monkeypatch.setattr(study_file, finder, lambda *_: None)
    monkeypatch.setattr("holdsup.engine.relations.load_relations", lambda *_: None)
    steps = study_file.read_study(record.state(), REPOSITORY / "docs/studies" / name)
    by_method = {step.method.name: step.given for step in steps}
    assert [re.search(r"step(\d+)", revision)[1] for revision in by_method["lre"]["revision"]] == by_method["count"][
        "steps"
    ]
    assert by_method["count"]["run"] == by_method["lre"]["model"]
