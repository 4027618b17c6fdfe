import dataclasses
import gc
import re
import shutil
import time
from contextlib import closing
from html.parser import HTMLParser
from urllib.parse import unquote

import pyromark
import pytest
import tricky
from hypothesis import given
from hypothesis import strategies as st
from support import CLAIMS, attached, files_of, holdsup, process, theory, write

from holdsup.errors import HoldsupError
from holdsup.records import Record
from holdsup.records.site.build_cache import BuildCache
from holdsup.records.site.catalogue import Catalogue
from holdsup.records.site.gathering import site_context, site_parts
from holdsup.records.site.signatures import PageHasher
from holdsup.records.site.templates import find_templates


class ParsedPage(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def attribute_values(self, *names):
        return [value for _, attributes in self.tags for name, value in attributes.items() if name in names]


def rendered_body(record, text, format="html"):
    write(record, "NOTE-001", body=text)
    page = record.render(format=format).home.with_stem("NOTE-001").read_text("utf-8")
    return page.partition('<div class="prose">')[2].partition("</div>\n<section")[0] if format == "html" else page


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("The <bos> and <s> tokens", "The &lt;bos&gt; and &lt;s&gt; tokens"),
        ("<bos>\nis *first*", "&lt;bos&gt;\nis <em>first</em>"),
        ("A* and d_f and d_g, I(S; E | S)", "A* and d_f and d_g, I(S; E | S)"),
        ("| a | b |\n|-|-|\n| I(S; E | S) | kept |", "<td>I(S; E | S)</td><td>kept</td>"),
        ("| a | b |\n|-|-|\n| x | y | surplus |", "<td>y | surplus</td>"),
        ("costs $5-$10, and $x$", "costs $5-$10, and <math>"),
        ("$$\na\n=\nb\n$$", "<mi>a</mi><mo>=</mo><mi>b</mi>"),
        ("> $$\n> a\n> =\n> b\n> $$", "<mi>a</mi><mo>=</mo><mi>b</mi>"),
        ("```\n$$\na\n$$\n```", "$$\na\n$$"),
        ("$\\nosuch{x}$", '<code class="tex">\\nosuch{x}</code>'),
        ("[[1,2],[3,4]]", "<p>[[1,2],[3,4]]</p>"),
        ("- item\n\n  | a |\n  |-|\n  | x |", "<td>x</td></tr>\n</tbody></table></div>\n</li>"),
        ("[x](javascript:alert(1))", "<p>x</p>"),
        ("$\\text{<b>}$", "&lt;b&gt;"),
        ("a <!-- hidden --> b\n\n<!-- hidden\n\ntoo -->", "<p>a  b</p>"),
        ("x[^1]\n\n[^1]: note", '<li id="fn:1"><p>note</p>'),
        ("See https://example.org/a.", '<a href="https://example.org/a" rel="noreferrer">'),
    ],
)
def test_markdown(record, text, html):
    assert html in (body := rendered_body(record, text))
    assert "hidden" not in body


def test_any_markdown_gives_only_our_own_tags(record):
    pieces = [
        *"<>[]()|$`*#!\n\\-=^:",
        "\n\n",
        "$$",
        "<!--",
        "-->",
        "<script>",
        "LIT-1",
        "|-|-|\n",
        "[^a]",
        "](x)",
        "> ",
        "é",
        "javascript:",
        "\x01",
    ]

    @given(st.lists(st.sampled_from(pieces), max_size=40).map("".join))
    def check(text):
        page = ParsedPage(rendered_body(record, text))
        assert not {"script", "img"} & {tag for tag, _ in page.tags}
        assert not any(url.startswith("java") for url in page.attribute_values("href"))
        assert rendered_body(record, text, "markdown")

    check()


@pytest.fixture(scope="module")
def tricky_record(tmp_path_factory):
    return tricky.make(tmp_path_factory.mktemp("tricky") / "record")


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_no_dead_link_no_script_and_no_path_of_this_machine(tricky_record, format):
    record, entry = tricky_record
    files = files_of(record.render(format=format).home.parent)
    as_html = (
        bytes.decode
        if format == "html"
        else lambda data: pyromark.html(data.decode(), options=pyromark.Options.ENABLE_TABLES)
    )
    pages = {name: ParsedPage(as_html(data)) for name, data in files.items() if name.endswith((".html", ".md"))}
    assert len(pages) > 100
    assert f"data/{entry.id}-rows.csv" in files
    for name, page in pages.items():
        assert [a for tag, a in page.tags if tag == "script"] == [{"src": "site.js"}] * (format == "html"), name
        assert not [key for _, attributes in page.tags for key in attributes if key.startswith("on")], name
        assert len(page.attribute_values("id")) == len(set(page.attribute_values("id"))), name
        for url in page.attribute_values("href", "src"):
            if not url.startswith(("https://", "data:image/svg", "data:,")):
                target, _, anchor = unquote(url).partition("#")
                assert (target or name) in files, (name, url)
                assert not anchor or format != "html" or anchor in pages[target or name].attribute_values("id"), (
                    name,
                    url,
                )
        assert not [url for url in page.attribute_values("src") if "://" in url]
    for name, data in files.items():
        assert not re.search(rb"/home/|private|" + re.escape(str(record.root.parent).encode()), data), name
    assert tricky.MARKUP in pages["NOTE-009" + (".html" if format == "html" else ".md")].text


def test_what_each_page_says(tricky_record):
    record, entry = tricky_record
    site = record.render().home.parent
    wanted = {
        "NOTE-001": [
            "min read",
            "On Linear Representations",
            "strong (as a correlation)",
            "Backlinks",
            "NOTE-001 is our reading.",
        ],
        "NOTE-009": ["contests", entry.id, "LIT-009rejected"],
        "THEORY-001": ["r_within_hard_gain.low = 0.6", "met", "What its sources claim", "imported"],
        "THEORY-003": ["input a.py has changed", "retracted", "holdsup accept"],
        "LIT-001": [f"All {len(record.backlinks('LIT-001'))} backlinks"],
        "LIT-010": ["not valid YAML"],
        entry.id: ["[0.6, 0.9]", "The first 10 rows", "…/outside input.bin", "QUESTION-100", "THEORY-002"],
        "index": ["Evidence that needs attention", "its folder is gone", "LIT-010.md"],
        "claims.not-claimed": ["More exposure is the cause"],
    }
    for name, texts in wanted.items():
        text = " ".join(ParsedPage((site / f"{name}.html").read_text("utf-8")).text.split())
        assert [each for each in texts if each not in text] == [], name


def test_after_any_edit_the_site_is_what_a_clean_build_gives(record, tmp_path):
    script, picture = record.root / "a.py", record.root / "record/notes.d/dot.png"
    edits = [
        lambda: (
            write(record, "LIT-001", "tags: a"),
            write(record, "NOTE-001", "paper: LIT-001", "LIT-002 ![x](dot.png)\n\n" + CLAIMS),
        ),
        lambda: theory(record, {"item": "LIT-001", "status": "Active"}, body="See NOTE-001 and LIT-001."),
        lambda: write(record, "LIT-002", body="Back to THEORY-001."),
        lambda: write(record, "LIT-001", "tags: b", status="Rejected", title="Another"),
        lambda: picture.write_bytes(tricky.PNG),
        lambda: picture.write_bytes(tricky.PNG + b"\0"),
        lambda: (script.write_text("1"), attached(record, {"a": 1}, target="NOTE-001#C1", inputs=["a.py"])),
        lambda: script.write_text("2"),
        lambda: (record.root / "record/literature.d/LIT-002.md").unlink(),
        lambda: ((record.root / "site/LIT-001.html").write_text("x"), (record.root / "site/style.css").unlink()),
        lambda: (record.root / "holdsup.yaml").write_text("title: Renamed"),
    ]
    for number, edit in enumerate(edits):
        edit()
        record.render()
        clean = Record.open(
            shutil.copytree(record.root, tmp_path / str(number), ignore=shutil.ignore_patterns(".holdsup", "site"))
        )
        assert files_of(record.root / "site") == files_of(clean.render().home.parent), number
    assert record.render().written == 0
    assert not (record.root / "site/LIT-002.html").exists()


def test_the_users_files_are_never_touched(record, tmp_path):
    write(record, "LIT-001")
    (out := tmp_path / "out").mkdir()
    (out / "thesis.html").write_text("mine")
    (tmp_path / "victim.html").write_text("mine")
    for folder, message in ((out, "not an empty folder"), (".", "own files"), ("record/evidence.d/x", "own files")):
        assert message in holdsup("render", "-o", folder, code=2)
    site = record.render().home.parent
    (site / "CNAME").write_text("mine")
    (site / "LIT-002.html").write_text("mine")
    with open(site / ".holdsup-site", "a") as manifest:
        manifest.write(f"../../victim.html\n{tmp_path}/victim.html\n")
    (site / "index.html").unlink()
    (site / "index.html").symlink_to(tmp_path / "victim.html")
    record.render()
    write(record, "LIT-002")
    assert "is not ours" in holdsup("render", code=2)
    record.close()
    gc.collect()  # the records that the commands opened in this process
    shutil.move(site, tmp_path / "moved")
    shutil.rmtree(record.cache)
    for link in (site, record.cache):
        link.symlink_to(out)
    assert "outside the record" in holdsup("render", code=2)
    assert {
        path.read_text("utf-8")
        for path in (
            *out.iterdir(),
            tmp_path / "victim.html",
            tmp_path / "moved/CNAME",
            tmp_path / "moved/LIT-002.html",
        )
    } == {"mine"}


def test_nothing_from_outside_the_record_is_published(record, tmp_path):
    (tmp_path / "secret.png").write_text("secret")
    (tmp_path / "secret.md").write_text("---\ntitle: secret\n---\n")
    write(record, "NOTE-001", body="![a](../../../secret.png) ![b](link.png)")
    (record.root / "record/notes.d/link.png").symlink_to(tmp_path / "secret.png")
    (record.root / "record/notes.d/NOTE-002.md").symlink_to(tmp_path / "secret.md")
    assert not [name for name, data in files_of(record.render().home.parent).items() if b"secret" in data]


def test_a_record_overrides_a_template_in_a_sandbox(record):
    write(record, "LIT-001")
    (folder := record.root / "holdsup-templates").mkdir()
    (folder / "base.html").write_text(
        '{% extends "holdsup/base.html" %}{% block footer %}<footer>Ours</footer>{% endblock %}'
    )
    (folder / "style.css").write_text("p {}")
    site = record.render().home.parent
    assert "<footer>Ours" in (site / "LIT-001.html").read_text("utf-8")
    assert (site / "style.css").read_text("utf-8") == "p {}"
    for text, message in (
        ("{{ listing.__globals__.re }}", "unsafe"),
        ('{% include "../holdsup.yaml" %}', "holdsup.yaml"),
        ("\n{% if %}", "item.html:2"),
    ):
        (folder / "item.html").write_text(text)
        with pytest.raises(HoldsupError, match=message):
            record.render()


@pytest.mark.parametrize(("format", "ending"), [("html", ".html"), ("markdown", ".md")])
def test_templates_written_for_earlier_releases_still_work(record, format, ending):
    """They index and unpack rows, and subscript what were then dicts."""
    write(record, "LIT-001", title="Paper", status="Active")
    theory(record, {"evidence": "probe", "expect": "a > 0"}, title="Idea", status="Proposed", body="See LIT-001.")
    entry = attached(record, {"a": {"value": 0.5, "n": 1200}})
    templates = {
        "list": "{% for row in rows %}{{ row[0] }} {{ row[1] }} {{ row[3] }}{% endfor %}",
        "item": "{{ item[1] }} {{ report is defined }}"
        "{% for relation, (code, title, status), context in backlinks %} {{ relation }} {{ code }}{% endfor %}"
        "{% for e in evidence %}{% for name, m in e['metrics'] %} {{ name }} {{ m | metric }}{% endfor %}{% endfor %}"
        "{% if report %} {{ report.clauses[0].entries[0]['values'] | seen }}{% endif %}",
        "evidence": "{{ entry['metrics']['a']['n'] | thousands }} {{ places[0][2][1] }}"
        "{% for row, card in resting %} {{ row['code'] }} {{ card[2] }}{% endfor %}",
        "home": "{% for verdict, n, rows, page in board if n %}{{ rows[0][0] }} {{ listing('board', verdict) }}"
        "{% endfor %} {{ site['schemes'][0][1] }} {{ ENDED[0] }}",
    }
    (folder := record.root / "holdsup-templates").mkdir()
    for name, text in templates.items():
        (folder / f"{name}{ending}").write_text(text)
    site = record.render(format=format).home.parent
    expected = {
        "list.theory": "THEORY-001 Idea met",
        "LIT-001": "Paper False cites THEORY-001",
        "THEORY-001": "Idea True a 0.5 n=1200 a = 0.5",
        entry.id: "1,200 Idea THEORY-001 Proposed",
        "index": "THEORY-001 board.met list.lit rejected",
    }
    assert {name: (site / f"{name}{ending}").read_text("utf-8") for name in expected} == expected


def test_every_process_gives_a_page_the_same_signature(tmp_path, monkeypatch):
    record, _ = tricky.make(tmp_path / "record")
    time.sleep(0.1)  # the stamp of a newer file is not trusted
    signatures = []
    for seed in ("1", "2"):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        process("render", cwd=record.root, check=True)
        (file,) = record.cache.glob("site-*.db")
        with closing(BuildCache(file)) as cache:
            build, _, pages = cache.previous
        signatures.append(({name: page.signature for name, page in pages.items()}, build.fingerprints))
        file.unlink()
    assert signatures[0] == signatures[1]


def with_one_change(value):
    """Yield copies of a value that each differ in one place. Only the first element of a list is changed."""
    if dataclasses.is_dataclass(value):
        for fields in with_one_change(vars(value)):
            yield type(value)(**fields)
    elif isinstance(value, dict):
        for key, element in value.items():
            yield from (value | {key: changed} for changed in with_one_change(element))
    elif type(value) is tuple:
        yield from map(tuple, with_one_change(list(value)))
    elif isinstance(value, tuple):
        for fields in with_one_change(value._asdict()):
            yield type(value)(**fields)
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from ([changed, *value[1:]] for changed in with_one_change(value[0]))
    elif isinstance(value, str):
        yield value + "x"
        yield value + "\0"
    elif isinstance(value, int | float):
        yield value + 1


def test_any_change_to_a_context_changes_its_signature(tricky_record):
    record, _ = tricky_record
    catalogue = Catalogue(record.state())
    hasher = PageHasher(site_context(catalogue), find_templates(record.root), "html")
    for name, context in (page for part in site_parts(catalogue, as_html=True) for page in part.gather()):
        signatures = [hasher.signature(version) for version in (context, *with_one_change(context))]
        assert len(set(signatures)) == len(signatures), name


def test_markdown_output_links_and_escapes(record):
    write(record, "LIT-001", status="Superseded")
    page = rendered_body(
        record,
        "# NOTE-001: t\n\nLIT-1, [[LIT-001|it]], [*x*](../literature.d/LIT-001.md) <bos> $5-$10 `LIT-1` $a<b$ <!-- c -->\n\n| a |\n|-|\n| I(S|E) |",
        "markdown",
    )
    assert (
        "[LIT-1](LIT-001.md) (superseded), [it](LIT-001.md) (superseded), [*x*](LIT-001.md) (superseded) \\<bos> \\$5-\\$10 `LIT-1` $a< b$"
        in page
    )
    assert "| I(S\\|E) |" in page
    assert page.count("# NOTE-001") == 1
    assert "<!--" not in page
