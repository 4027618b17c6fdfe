"""Names and figures give away no user's folder, no e-mail address and no credential."""

import base64
import io
import json
import re

import pandas as pd
import pytest
from matplotlib.figure import Figure
from scripting import script
from support import attached, files_of, holdsup, holdsup_json, theory

from holdsup.records.evidence.store import Draft
from holdsup.records.site.svg import clean_svg

TOKEN = "hf_" + "aB3dE5gH7jK9mN1pQ2rS4tU6vW8xY0zA1b"
KEY = "sk-proj-" + "aB3dE5gH7jK9mN1pQ2rS4tU6vW8xY0zA1b"
FILES = {
    "keys.json": json.dumps({"acc": {"/home/alice/a": 0.5, "/home/bob/a": 0.6}, "/Users/alice/b": {"split": "test"}}),
    "tables.json": json.dumps({"/home/alice/a": [1, 2], "/home/bob/a": [3, 4], "acc": 1}),
    "columns.jsonl": '{"acc": {"/mnt/alice/a": 1}, "/home/bob/a": [1]}\n{"acc": {"/mnt/alice/a": 2}}\n',
    "labels.csv": "model,acc\nC:\\Users\\alice\\a,0.5\n/scratch/bob/a,0.6\n",
    "header.csv": "step,/Users/alice/a\n1,0.5\n2,0.6\n",
    "people.csv": "rater,acc\nalice@example.org,0.5\nbob@example.org,0.6\n",
}


def published(record, format="html"):
    """Every file of the site, with its name before it and its inline figures decoded."""
    files = files_of(record.render(format=format).home.parent)
    texts = {name: name + data.decode(errors="replace") for name, data in files.items()}
    return {
        name: re.sub(r"base64,([\w+/=]+)", lambda match: base64.b64decode(match[1]).decode(errors="replace"), text)
        for name, text in texts.items()
    }


def holding(record, pattern, format="html"):
    return [name for name, text in published(record, format).items() if re.search(pattern, text)]


@pytest.mark.parametrize("format", ["html", "markdown"])
@pytest.mark.parametrize("file", FILES)
def test_no_name_that_was_made_of_a_path_or_an_address_is_published(record, file, format):
    theory(record, [{"evidence": "probe", "expect": "acc_home_a > 0"}, {"evidence": "probe", "expect": "min(x) > 0"}])
    (record.root / file).write_text(FILES[file])
    holdsup("import", file, "--kind", "probe", "--attach", "THEORY-001")
    script(
        record, "again.py", f"open('out-{file}', 'w').write(open('{file}').read().replace('1', '7').replace('5', '7'))"
    )
    holdsup("exec", "--kind", "probe", "--result", f"out-{file}", "--attach", "THEORY-001", "--", "python", "again.py")
    assert holding(record, "alice|bob", format) == []


def test_hidden_names_stay_apart_and_checks_go_by_the_stored_ones(record):
    theory(record, {"evidence": "probe", "expect": "home_bob_a > home_alice_a"})
    entry = attached(record, {"/home/alice/a": 0.5, "/home/bob/a": 0.6, "home_team_score": 2, "/film/country": 3})
    assert record.check("THEORY-001").verdict == "met"
    download = pd.read_csv(io.BytesIO(files_of(record.render().home.parent)[f"data/{entry.id}.metrics.csv"]))
    assert dict(zip(download.metric, download.value, strict=True)) == {
        "…1_a": 0.5,
        "…2_a": 0.6,
        "home_team_score": 2,
        "film_country": 3,
    }


def test_an_entry_that_does_not_say_how_its_names_were_written(record, monkeypatch):
    def compute_as_earlier_releases_did(request, state):
        return Draft(request.result, request.provenance | {"inputs": []})

    record.add_evidence("newer", {"scratch_model_ckpt_acc": 1})
    monkeypatch.setattr("holdsup.records.actions.importing.ImportRequest.compute", compute_as_earlier_releases_did)
    monkeypatch.setenv("HOME", "/home/carol")
    labels = pd.DataFrame({"model": ["/home/bob/a"]})
    metrics = {"home_alice_m_pt_acc": 1, "home_bob_a_acc": 2, "home_carol_a_acc": 3, "home_team_score": 4}
    record.add_evidence("probe", metrics, tables={"data": labels})
    assert holding(record, "alice|bob|carol") == []
    assert holding(record, "home_team_score")
    assert holding(record, "scratch_model_ckpt_acc")


@pytest.mark.parametrize("credential", [TOKEN, KEY, "AKIA" + "IOSFODNN7EXAMPLE"])
def test_a_credential_in_a_name_is_neither_stored_nor_published(record, monkeypatch, credential):
    metrics = {f"acc/{credential}": 1, f"acc/{credential[:-1]}Z": 2}
    entry = record.add_evidence("probe", metrics, facets={credential: "yes"})
    assert [metric.value for metric in entry.metrics.values()] == [1, 2]
    assert credential[-15:-1] not in (entry.folder / "evidence.json").read_text()

    with monkeypatch.context() as as_earlier_releases_did:
        as_earlier_releases_did.setattr("holdsup.records.actions.importing.mask_result", lambda result: result)
        stored = record.add_evidence("other", metrics, facets={credential: "yes"})
    assert credential[-15:-1] in (stored.folder / "evidence.json").read_text()
    assert credential[-15:-1] not in json.dumps(holdsup_json("show", stored.id))
    assert holding(record, credential[-15:-1]) == []


def plot(title):
    figure = Figure()
    figure.subplots().set(title=title, xlabel="layer")
    figure.savefig(svg := io.BytesIO(), format="svg")
    return svg.getvalue()


@pytest.mark.parametrize(("title", "shown"), [(f"run {TOKEN}", "run [masked-credential]"), ("/home/al/m.pt", "…/m.pt")])
def test_a_private_text_that_is_drawn_as_outlines_is_drawn_anew(title, shown):
    cleaned = clean_svg(plot(title)).decode()
    assert cleaned.count("<use") == clean_svg(plot("")).count(b"<use")
    assert f">{shown}</text>" in cleaned
    assert set(re.findall(r'href="#([^"]+)"', cleaned)) <= set(re.findall(r'id="([^"]+)"', cleaned))


def test_a_credential_in_a_figure_is_neither_stored_nor_published(record):
    written = f'<svg xmlns="http://www.w3.org/2000/svg"><text aria-label="{KEY}">a &amp; {TOKEN}</text></svg>'.encode()
    assert TOKEN[-15:].encode() not in clean_svg(written)
    for name, svg in {"written": written, "drawn": plot(TOKEN), "plain": plot("Accuracy")}.items():
        (record.root / f"{name}.svg").write_bytes(svg)
    entry = record.add_evidence(
        "probe", {"acc": 1}, figures={name: f"{name}.svg" for name in ("written", "drawn", "plain")}
    )
    stored = files_of(entry.folder)
    assert [name for name, data in stored.items() if TOKEN[-15:].encode() in data] == []
    assert b"a &amp; [masked-credential]" in stored["written.svg"]
    assert stored["drawn.svg"].count(b"<use") == plot("").count(b"<use")
    assert stored["plain.svg"] == (record.root / "plain.svg").read_bytes()
    assert entry.notes == ["A credential was masked in the figure written, the figure drawn."]
