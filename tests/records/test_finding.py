"""Search, bare codes and tags, as people type them."""

import pytest
from support import attached, holdsup, write


def found(record, text):
    return [result["code"] for result in record.search(text)]


@pytest.mark.parametrize(
    ("query", "codes"),
    [
        ("词频", ["NOTE-002", "NOTE-001"]),  # the title counts for more
        ("频", ["NOTE-002", "NOTE-001", "NOTE-004"]),
        ("预训练 词频", ["NOTE-001"]),
        ("频词", []),
        ("BERT", ["NOTE-001"]),
        ("BERT模型", ["NOTE-001"]),
        ("データ", ["NOTE-003"]),
        ("ﾃﾞｰﾀ", ["NOTE-003"]),
        ("テ\u3099ータ", ["NOTE-003"]),
        ("テータ", []),
        ("ＧＰＴ", ["NOTE-003"]),
        ("学習", ["NOTE-003"]),
        ("山田", ["NOTE-003"]),
    ],
)
def test_search_in_chinese_and_japanese(record, query, codes):
    write(record, "NOTE-001", body="Plain.\n\n我们用BERT模型在预训练语料中统计词频。")
    write(record, "NOTE-002", title="关于词频的笔记")
    write(record, "NOTE-003", "authors: [山田太郎]", "GPTの事前学習データを数える。")
    write(record, "NOTE-004", body="这个词很长，而且频率很低，所以我们在这里不再继续讨论它在各种各样的语料里的分布。")
    assert sorted(found(record, query)) == sorted(codes)
    assert found(record, query)[:1] == codes[:1]


def test_an_excerpt_is_the_text_as_written(record):
    write(record, "NOTE-001", body="我们用BERT模型，统计词频。")
    assert "我们用BERT模型，统计«词频»。" in holdsup("search", "词频")


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("详见LIT-001的结论", True),
        ("これはLIT-001による", True),
        ("LIT-001에서", True),
        ("见https://example.org/a。另见LIT-001。", True),
        ("见https://example.org/LIT-001", False),
        ("éLIT-001", False),
        ("LIT-001é", False),
        ("LIT-001_a", False),
    ],
)
def test_a_bare_code_needs_no_space_in_chinese_or_japanese(record, text, cited):
    write(record, "LIT-001")
    write(record, "NOTE-001", body=text)
    assert bool(record.backlinks("LIT-001")) == cited
    page = record.render().home.with_name("NOTE-001.html").read_text("utf-8")
    assert ('href="LIT-001.html"' in page) == cited


def test_a_claim_and_a_paper_need_no_space_either(record):
    write(record, "NOTE-002")
    write(record, "NOTE-001", body="见NOTE-002#C1的结论和arXiv:2504.12459及DOI:10.1000/x。完")
    page = record.render().home.with_name("NOTE-001.html").read_text("utf-8")
    for url in ("NOTE-002.html#C1", "https://arxiv.org/abs/2504.12459", "https://doi.org/10.1000/x"):
        assert f'href="{url}"' in page


def test_search_finds_evidence_with_its_state(record):
    write(record, "THEORY-001")
    entry = attached(record, {"auc_held_out": 0.9}, "tense-probe", facets={"model": "pythia-70m"})
    for query in ("pythia", "tense-probe", "auc_held_out", entry.id, entry.id[:7]):
        assert found(record, query) == [entry.id], query
    record.retract(entry.id, "It leaked.")
    assert record.search("pythia")[0]["status"] == "retracted"


def test_tags_that_differ_in_case_are_one(record):
    write(record, "LIT-001", "tags: [RLHF, Scaling, scaling, Étude]")
    write(record, "LIT-002", "tags: [RLHF, scaling, e\u0301tude]")
    write(record, "LIT-003", "tags: [rlhf, Étude]")
    write(record, "NOTE-001", "paper: LIT-003\ntags: [Rlhf]")
    assert [item["tags"] for item in record.items(tag="rlhf")] == [
        ["RLHF", "scaling", "Étude"],
        ["RLHF", "scaling", "Étude"],
        ["RLHF", "Étude"],
        ["RLHF", "Étude"],
    ]
    assert record.frame("tags").tag.value_counts().to_dict() == {"RLHF": 4, "Étude": 4, "scaling": 2}
    site = record.render().home.parent
    assert len(list(site.glob("tag.*.html"))) == 3
    assert (site / "tag.rlhf.html").read_text("utf-8").count('class="ref code"') == 4
    assert 'href="tag.rlhf.html">Rlhf<' in (site / "NOTE-001.html").read_text("utf-8")
