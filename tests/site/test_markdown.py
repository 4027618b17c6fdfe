"""Markdown as people write it, in both outputs."""

import re
import time
from html.parser import HTMLParser

import pyromark
import pytest
import tricky
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CLAIMS, files_of, git, theory, write

from holdsup.records.site import urls
from holdsup.records.site.contexts import CitationConfig
from holdsup.records.site.links import LinkResolver
from holdsup.records.site.rows import CodeAndStatus, LinkedNote
from holdsup.records.site.to_html import HtmlRenderer
from holdsup.records.site.to_markdown import rewrite_markdown
from holdsup.records.text.citing import CodeShapes
from holdsup.records.text.prose import Prose

FORMATS = ["html", "markdown"]
AS_GITHUB = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES


def resolver(record, ending):
    config = CitationConfig(["LIT", "NOTE"], {}, CodeShapes(("LIT", "NOTE"), (), ()), "")
    links = LinkResolver(record.root, config, ending, None, ignored=())
    links._read_from(LinkedNote("NOTE-001", "A note", "", 0, {"LIT-1": CodeAndStatus("LIT-001", "Active")}, [], [], {}))
    return links


def as_html(record, text):
    return str(HtmlRenderer(resolver(record, ".html")).render_item(text, [])[0])


def as_markdown(record, text):
    return rewrite_markdown(text, resolver(record, ".md"), is_body=True)


def page_of(record, code="NOTE-001", format="html"):
    return record.render(format=format).home.with_stem(code).read_text("utf-8")


def everything_published(record, format):
    return b"".join(files_of(record.render(format=format).home.parent).values())


@pytest.mark.parametrize(
    ("text", "html", "markdown"),
    [
        ("==a *b*==", "<mark>a <em>b</em></mark>", "<mark>a *b*</mark>"),
        ("x==1 and y==2, a == b, \\==c==", "x==1 and y==2, a == b, ==c==", "x==1 and y==2, a == b, \\==c=="),
        ("a^[b [c] *d*] e", "<p>b [c] <em>d</em></p>", "a[^inline-1] e\n\n[^inline-1]: b [c] *d*"),
        ("^[a-z]+ and x^[t+1]", "^[a-z]+ and x^[t+1]", "^[a-z]+ and x^[t+1]"),
        (
            "H<sub>2</sub>O<br>x <sup>y <s>z</s>",
            "H<sub>2</sub>O<br>\nx &lt;sup&gt;y &lt;s&gt;z",
            "O<br>x \\<sup>y \\<s>z",
        ),
        ("&lt;br&gt; \\<br> `<br>` <br>", "&lt;br&gt; &lt;br&gt; <code>&lt;br&gt;</code> <br>", "\\<br> `<br>` <br>"),
        ('<sub onclick="x">a</sub>', '&lt;sub onclick="x"&gt;a&lt;/sub&gt;', "\\<sub onclick"),
        (
            "<details>\n<summary>More</summary>\n*a*\n- b\n</details>\n\nc",
            "<details><summary><p>More</p></summary><p><em>a</em></p><ul><li>b\n</li>\n</ul>\n</details>\n<p>c</p>",
            "<details>\n\n<summary>More</summary>\n\n*a*\n- b\n</details>",
        ),
        ("<details> \n<summary>a</summary>  \nb \n</details>", "</summary><p>b", "<summary>a</summary>"),
        ("The <details> tag", "The &lt;details&gt; tag", "The \\<details> tag"),
        ("> [!NOTE]\n> a", '<div class="callout-title">Note</div><p>a</p></div>', "> [!NOTE]\n> a"),
        (
            "> [!bug]- A *b*\n> c",
            '<details class="callout callout-caution"><summary class="callout-title">A <em>b</em></summary><p>c</p>',
            "> [!CAUTION]\n> <strong>A *b*</strong>\n>\n> c",
        ),
        ("[[#Own part]]\n\n## Own part", '<a href="#own-part">Own part</a>', "[Own part](#own-part)"),
        ("[[LIT-1#A#B c|*x*]]", 'href="LIT-001.html#b-c"', "[*x*](LIT-001.md#b-c)"),
        ("[[literature.d/LIT-001 a title|x]]", 'href="LIT-001.html"', "[x](LIT-001.md)"),
        ("a ^ab12cd\n\n[[#^ab12cd|b]]", '<span id="^ab12cd"></span></p><p><a href="#^ab12cd">', "[b](#%5Eab12cd)"),
        ("| [[LIT-1|a]] | b |\n|-|-|\n| [[LIT-1\\|c]] | d |", "a</a></span></th>", "| [c](LIT-001.md) | d |"),
        ("| a | b |\n|-|-|\n| [[LIT-1|c]] |", "c</a></span></td><td></td>", "| [c](LIT-001.md) |"),
        ("[[No page|a]] [[Other]]", '<span class="unlinked">Other</span>', "a Other"),
        ("[[1]](https://a.org) [[x, y]] z[[2]]", ">[1]</a> [[x, y]] z[[2]]", "](https://a.org) \\[[x, y]] z\\[[2]]"),
        ("See LIT\\-1!", "LIT-1</a></span>!", "See [LIT-1](LIT-001.md)!"),
        ("```python\nif a: '<b>'\n```", '<span class="code-k">if</span>', "```python\nif a: '<b>'\n```"),
        ("```nosuch\n<b>\n```", "<code>&lt;b&gt;\n</code>", "```nosuch\n<b>\n```"),
        ("a \\(x_1 * y_1 *\\)3", "<msub><mi>y</mi>", "a $x_1 * y_1 *$3"),
        ("\\[\nx\n=\n- y\n\\]", "<mi>x</mi><mo>=</mo>", "$$\nx = - y\n$$"),
        ("\\[1\\] \\(see below\\) `\\(x\\)`", "[1] (see below) <code>\\(x\\)</code>", "\\[1\\] \\(see below\\)"),
        ("> \\begin{align}\n> a &= b \\\\\n> c &= d\n> \\end{align}", "<mtext>(2)</mtext>", "> $$\\begin{align}\n> a"),
        ("$$x\n\n=y$$ b $$z$$", '</span> b <span class="formula"', "$$x\n=y$$ b $$z$$"),
        ("| a |\n|-|\n| \\(|x|\\) |", "<td><math>", "| $\\|x\\|$ |"),
        ("$$E \\tag{3.1}$$", "<mtext>(3.1)</mtext>", "$$E \\tag{3.1}$$"),
        ("$\\text{if $x_1$ is}$", "<msub><mi>x</mi>", "$\\text{if $x_1$ is}$"),
        ("$\\newcommand{\\q}{y}$ $\\q$", "<mi>y</mi>", "$\\q$"),
        ("$$a \\\\ b$$", "</mtr><mtr>", "$$a \\\\ b$$"),
        ("$$\n\n$$\n\nText $a$\n\n$$\nb\n$$", "<p>Text <math>", "\n\nText $a$\n"),
        ("[``a``](no.txt)`<b>`", "<code>a</code><code>&lt;b&gt;</code>", "``a``&#8203;`<b>`"),
        ("`a\n<script>`", "<code>a &lt;script&gt;</code>", "`a <script>`"),
        ("\\begin{align}a\\\\\\text{$b$}\\end{align}", "<mtext>(1)</mtext>", "$$\\begin{align}"),
        ("# Top\n\n## Below", '<h3 id="below">', "## Below"),
        ("Opening.\n\n# Limits", '<h2 id="limits">Limits</h2>', "# Limits"),
        ("# NOTE-1: Limits", ">Limits</h2>", "# Limits"),
        ("# NOTE-002: A note", ">NOTE-002: A note</h2>", "# NOTE-002: A note"),
        ("`%%a%%` 5%% b\n\n```\n%%c%%\n```", "<code>%%a%%</code> 5%% b", "```\n%%c%%\n```"),
        ("| a |\n|-|\n%% x %%\n| b |", "<tbody><tr><td>b</td>", "|-|\n| b |"),
    ],
)
def test_syntax(record, text, html, markdown):
    assert html in as_html(record, text)
    assert markdown in as_markdown(record, text)


@pytest.mark.parametrize("heading", ["A note", "NOTE-001: A note", "NOTE-1 — a *note*.", "NOTE-001", "NOTE-001: A"])
def test_a_heading_that_repeats_the_title_is_dropped(record, heading):
    assert as_html(record, f"# {heading}\n\nText.") == "<p>Text.</p>"
    assert as_markdown(record, f"# {heading}\n\nText.") == "Text."


COMMENTED = [
    "a %%SECRET LIT-1%% b",
    "%%\nSECRET\n\n# SECRET\n\n```\n%%\n\n%%SECRET%% c",
    "a <!-- SECRET\n\nSECRET LIT-1 --> b",
    "- <!-- SECRET\n\nSECRET --> b",
    "> %%\n> SECRET\n> %%",
    "## Part <!-- SECRET -->",
    "![a <!-- SECRET -->](x.png) [[LIT-2|b <!-- SECRET -->]] [[c %%SECRET%%]]",
    "%%SECRET `%% d %%SECRET`%%",
    "$x %%SECRET%%$ at 100%% then\n\n%%SECRET%%",
    "[//]: # (SECRET)",
    CLAIMS.replace("Fig. 2", "<!-- SECRET -->").replace("none", "<!-- SECRET | SECRET --> %%SECRET%%"),
]


@pytest.mark.parametrize("format", FORMATS)
def test_no_comment_is_published(record, format):
    write(record, "LIT-001")
    write(record, "LIT-002")
    for number, text in enumerate(COMMENTED, start=1):
        write(record, f"NOTE-{number:03d}", body=f"{text}\n\nOn LIT-002 %%SECRET%% too.")
    write(record, "NOTE-098", body="Shown.\n\n<!-- SECRET")
    write(record, "NOTE-099", body="%% SECRET\n\nSECRET")
    hidden = "x <!-- SECRET --> %%SECRET%% LIT-002"
    fields = "".join(f"{name}: {hidden}\n" for name in ("summary", "tags", "authors", "status_note", "source"))
    fields += f"promote_when: |\n  {hidden} <!-- SECRET\n\n  SECRET -->\nhistory:\n- note: {hidden}"
    write(record, "THEORY-001", fields, "![[NOTE-001]] ![[NOTE-003]]", title=hidden)
    assert re.findall(rb"(?i).{0,60}secret", everything_published(record, format)) == []
    assert record.backlinks("LIT-001") == []
    assert len([row for row in record.backlinks("LIT-002") if row["code"].startswith("NOTE")]) == len(COMMENTED)
    assert sum("never closed" in problem["message"] for problem in record.lint()) == 2


def test_lines_and_excuses_survive_the_cutting_of_comments(record):
    body = "%%\na\n%%\nLIT-7 <!-- x\n\ny --> LIT-8\n\nb <!-- unresolved-ok: LIT-9 %% -->\nLIT-9 LIT-6"
    write(record, "NOTE-001", body=body)
    assert [(p["line"], p["message"][:5]) for p in record.lint()] == [(8, "LIT-7"), (10, "LIT-8"), (13, "LIT-6")]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names = set()
        self.open = []
        self.is_nested_properly = True
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(value for name, value in attributes if name == "href")}
        self.open += [] if tag in ("br", "hr", "img") else [tag]

    def handle_endtag(self, tag):
        if tag not in ("br", "hr", "img"):
            self.is_nested_properly &= bool(self.open) and self.open.pop() == tag


PIECES = [
    *"[]|$`*#!\n\\ é",
    *("\n\n", "\n> ", "\n- ", "\n# ", "\n|-|-|\n", "\n```\n", "$$", "\\(", "\\)", "%%", "<!--", "-->", "==", "^["),
    *("[[", "]]", "![[", "[^a]", "\n[^a]: ", "](LIT-1.md)", "](javascript:x)", " LIT-1 ", "[[LIT-1]]", "&amp;", "word"),
    *("> [!tip] ", "<br>", "<sub>", "</sub>", "<details>", "</details>", "<summary>", "</summary>", "<script>"),
]


def check_any_text(record, text):
    html = as_html(record, text)
    tags = Tags(html)
    assert "as-typed" not in html
    assert tags.is_nested_properly and not tags.open
    citations = Prose(text, 1, resolver(record, "").matcher).citations
    anchors = [urls.citation_anchor("LIT-001", number) for number in range(1, len(citations) + 1)]
    assert sorted(re.findall(r'id="(cite[^"]*)"', html)) == sorted(anchors)
    on_github = Tags(pyromark.html(as_markdown(record, text), options=AS_GITHUB))
    assert not {"script", "javascript:x"} & (tags.names | on_github.names)


def test_the_page_and_the_graph_agree_on_citations_and_no_text_is_markup(record):
    @settings(max_examples=400)
    @given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
    def check(text):
        check_any_text(record, text)

    check()


@pytest.mark.parametrize("format", FORMATS)
def test_files_are_published_unless_they_are_private(record, format):
    git(record.root, "init")
    (record.root / ".gitignore").write_text("private/\n")
    files = {"assets/Deep plot.png": "SHOWN1", "record/notes.d/a paper.pdf": "SHOWN2", "docs/talk.mp3": "SHOWN3"}
    files |= {"private/a.png": "SECRET", "private/b.pdf": "SECRET", "settings.json": "SECRET"}
    files["assets/d.svg"] = tricky.SVG.replace("top.ran", "SECRET")
    for name, text in files.items():
        (record.root / name).parent.mkdir(exist_ok=True)
        (record.root / name).write_text(text)
    (record.root / "assets/link.png").symlink_to(record.root / "private/a.png")
    body = "![[deep plot.png|30]] [p](a%20paper.pdf#page=2) ![[talk.mp3]] ![[d.svg]] [s](../../assets/d.svg)"
    write(
        record,
        "NOTE-001",
        body=f"{body} ![[a.png]] ![](/private/a.png) [[b.pdf]] [c](../../settings.json) ![[link.png]]",
    )
    assert sorted(re.findall(rb"SHOWN\d|SECRET", everything_published(record, format))) == [
        b"SHOWN1",
        b"SHOWN2",
        b"SHOWN3",
    ]
    assert re.search(r"media/\w+-a-paper.pdf#page=2", page_of(record, format=format))

    (record.root / ".gitignore").write_text("private/\n*.pdf\ndocs/\n")
    (record.root / "assets/Deep plot.png").rename(record.root / "deep plot.png")
    (record.root / "assets/b.pdf").write_text("SECRET")
    (record.root / "assets/a.png").write_text("SHOWN4")
    assert sorted(re.findall(rb"SHOWN\d|SECRET", everything_published(record, format))) == [b"SHOWN1", b"SHOWN4"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_note_embeds_another_or_a_part_of_it(record, format):
    write(record, "LIT-001")
    other = f"Opening. ^ab12cd\n\n## Part\n\nOn LIT-001[^a] ![[NOTE-001]]\n\n{CLAIMS}\n[^a]: Their footnote."
    write(record, "NOTE-002", body=other)
    wanted = {
        "": ["Opening", "LIT-001.", "Their footnote", "linearity", "cause it"],
        "#part": ["LIT-001.", "Their footnote"],
        "#^ab12cd": ["Opening"],
        "#C2": ["cause it"],
        "#Missing": [],
    }
    for anchor, texts in wanted.items():
        write(record, "NOTE-001", body=f"Own[^a] ![[NOTE-002{anchor}]] end.\n\n[^a]: Our footnote.")
        page = page_of(record, format=format)
        page = re.search(r"(?s)Own.*Backlinks", page.partition("<aside")[0])[0].partition("Backlinks")[0]
        assert [text for text in wanted[""] if text in page] == texts, anchor
        assert page.count("Our footnote") == 1
    write(record, "NOTE-001", body="![[NOTE-002]]")
    time.sleep(0.05)
    record.render(format=format)
    write(record, "NOTE-002", body="Rewritten.")
    assert "Rewritten" in page_of(record, format=format)


def test_math_in_titles_summaries_cards_and_citing_sentences(record):
    write(record, "LIT-001")
    theory(record, prose=f"When {'*very* ' * 60}$q^2$", title="On $z^2$ at $5", body="By LIT-001, \\(w^2\\).")
    write(record, "THEORY-002", "summary: Of $s^2$\npromote_when: If **so**, $c^2$.")
    for code, letters in {"index": "zc", "THEORY-001": "z", "THEORY-002": "sc", "LIT-001": "zw"}.items():
        for letter in letters:
            assert f"<msup><mi>{letter}</mi>" in page_of(record, code), (code, letter)
    assert "<mi>s</mi>" in (record.root / "site/search/THEORY-0.summaries.js").read_text("utf-8")
    assert "On $z^2$ at \\$5" in page_of(record, "THEORY-001", "markdown")
    assert "By LIT-001, $w^2$." in page_of(record, "LIT-001", "markdown")


@pytest.mark.parametrize("format", FORMATS)
def test_odd_notes_do_not_stop_the_build(record, format):
    wide = "|a" * 800 + "|\n" + "|-" * 800 + "|\n" + "|x|\n" * 400 + "\n%%SECRET%%"
    pieces = [
        "> ",
        "> [!a] ",
        "- ",
        "[[",
        "![[a|",
        "^[",
        "==a ",
        "<details>",
        "<sub>",
        "\\(",
        "$$a\n\n",
        "a %%b\n",
        "*",
    ]
    for number, body in enumerate([wide, *(piece * 3000 for piece in pieces)], start=1):
        write(record, f"NOTE-{number:03d}", body=body)
    write(record, "LIT-001", body="Plain.")
    assert "Plain." in page_of(record, "LIT-001", format)
    assert "|x|\n" in page_of(record, format=format)
    assert "SECRET" not in page_of(record, format=format)
    assert [problem["path"][-11:] for problem in record.lint() if "250,000" in problem["message"]] == ["NOTE-001.md"]
