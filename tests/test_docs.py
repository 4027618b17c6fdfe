"""What the docs promise."""

import re

import pytest
from doc_examples import FENCE, blocks_of
from support import REPOSITORY, holdsup

from holdsup import engine
from holdsup.cli import main
from holdsup.engine.spec import parameters, resolve
from holdsup.records.graph import schema

COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}
DOCS = {
    path.relative_to(REPOSITORY).as_posix(): path.read_text("utf-8")
    for path in [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
}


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


def anchors_of(text):
    """List the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", text))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_links_in_the_docs_lead_somewhere():
    broken = []
    for page, text in DOCS.items():
        prose = re.sub(r"`[^`]*`", "", FENCE.sub("", text))
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
            target = (REPOSITORY / page).parent / path if path else REPOSITORY / page
            if not target.exists() or (anchor and anchor not in anchors_of(target.read_text("utf-8"))):
                broken.append((page, path, anchor))
    assert broken == []


def test_the_readme_leads_to_every_page():
    pages = [page for page in DOCS if page.startswith("docs/")]
    assert [page for page in pages if f"]({page}" not in DOCS["README.md"]] == []


def test_the_tree_in_architecture_md_has_every_folder():
    (tree,) = blocks_of("docs/architecture.md")
    folders = {path.parent.name for path in (REPOSITORY / "holdsup").glob("**/__init__.py")} - {"hook", "index"}
    assert set(re.findall(r"(\w+)/", tree.text)) == folders


def test_every_table_of_the_graph_is_documented():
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
