"""Every credential here is made up."""

import json
import re
import time

import pandas as pd
import pytest
from scripting import put, script
from support import files_of, holdsup, holdsup_json, theory

from holdsup.credentials import finding
from holdsup.credentials.masking import MASK, mask_table, mask_text, mask_value, mask_words
from holdsup.metrics import Metric
from holdsup.records.evidence.store import Draft, write_entry
from holdsup.results import Result

HUB = "hf_" + "MADEUP" * 6
HEX = "0123456789abcdef" * 2 + "01234567"
MASKED = [
    ("pretrained=gpt2,token=§,dtype=half", HUB),
    ("pretrained=gpt2,token=§", HEX),
    ("base_url=x,api_key=§,n=1", "MADEUP2"),
    ("loaded with §.", HUB),
    ("using §", "sk-proj-" + "Ab3_" * 8),
    ("§", "AKIA" + "MADEUP00" * 2),
    ("postgres://me:§@db.example/runs", "p@ss"),
    ("https://§@example.org/a.git", HEX),
    ("https://example.org/v1?key=§&page=2", HEX),
    ('{"apiKey": "§", "n": 1}', "made up"),
    ("Namespace(password='§', seed=1)", "hunter2"),
    ("client(api_key=§)", "abc"),
    ('"{\\"api_key\\": \\"§\\"}"', "abc"),
    ("['--api-key', '§']", "abc"),
    ("tool --password § --seed 1", "hunter2"),
    ("PGPASSWORD=§ psql", "hunter2"),
    ("Authorization: Bearer §", "abc"),
    ("curl -s -u me:§ example.org", "hunter2"),
    ("wandb login §", HEX),
    ("a\n§\nb", "-----BEGIN " + "PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----"),
]


@pytest.mark.parametrize(("template", "credential"), MASKED)
def test_masked_in_text_and_in_a_cell(template, credential):
    text, masked = template.replace("§", credential), template.replace("§", MASK)
    assert mask_text(text) == masked == mask_text(masked)
    assert mask_table(pd.DataFrame({"a": [text, None, "b"]}))["a"].fillna("").tolist() == [masked, "", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "token=the,eos_token=<|endoftext|>,max_tokens=100000000,tokenizer=EleutherAI/gpt-neox-20b",
        "token: internationalization, secret=banana, subject_token=position10, pad_token=[PAD]",
        f"key=loss revision={HEX} cache_key={HEX} sha: {HEX}",
        "use_auth_token=True,api_key=None,hub_token=<HUB_TOKEN>,password=",
        'tool --token "$HF_TOKEN" --api-key ${KEY} --no-password data --private-key ~/.ssh/id',
        "https://example.org:8080/a@b git@example.org:a/b sk-learn-classification-report hf_hub_download",
        "accuracy_with_password: 0.93, pass=1, the bearer of the token",
    ],
)
def test_everyday_words_stay(text):
    assert mask_text(text) == text


def test_names_of_facets():
    kept = {"eos_token": "</s>", "token": "the", "key": HEX, "tokenizer": "gpt2", "git_hash": HEX, "hub_token": ""}
    kept |= {"PWD": "/Users/me/Run2x9k4", "session_tokens": "1200"}
    assert mask_value(kept) == kept
    secret = {"config_api_key": "a", "OPENAI_API_KEY_2": "a", "db_password_value": "a", "token": HEX}
    assert mask_value(secret) == dict.fromkeys(secret, MASK)


def test_words_of_a_command():
    words = ["env", "API_KEY=a,b c", "tool", "--password", "a b", "--token", "the", f"--token={HEX}", "--args", f"token={HEX},n=1"]  # fmt: skip
    assert " ".join(mask_words(words)).replace(MASK, "§") == "env API_KEY=§ tool --password § --token the --token=§ --args token=§,n=1"  # fmt: skip
    assert mask_words(["curl", "-u", "me:a", "python", "-u", "a.py"])[2:] == [f"me:{MASK}", "python", "-u", "a.py"]


def test_tables():
    words = pd.DataFrame({"token": ["the", "cat", "x86b64url9", None], "key": [HEX] * 4, "n": range(4), "raw": b"\xff"})
    assert mask_table(words) is words
    table = pd.DataFrame(
        {
            "name": ["lr", "api_key", "argv", "argv"],
            "value": ["1", "a", "--password", "b"],
            "token": pd.Categorical([HEX] * 4),
            "nested": [{"password": "a"}, {"password": None}, None, None],
        }
    )
    masked = mask_table(table)
    assert masked["value"].tolist() == ["1", MASK, "--password", MASK]
    assert set(masked["token"]) == {MASK}
    assert masked["nested"][0] == {"password": MASK}
    assert table["value"][1] == "a"


def test_the_hint_lets_no_credential_through(monkeypatch):
    texts = [template.replace("§", credential) for template, credential in MASKED]
    with_hint = list(map(mask_text, texts))
    monkeypatch.setattr(finding, "HINT", "")
    assert list(map(mask_text, texts)) == with_hint


@pytest.mark.parametrize("unit", ["-", "a", "token=", "://a:", "sk-", "curl ", 'key="', "password=", "_1"])
def test_long_text_takes_linear_time(unit):
    start = time.process_time()
    mask_text("key= " + unit * (100_000 // len(unit)))
    assert time.process_time() - start < 5


def everything_written(record):
    """All stored and published text, with the tables unpacked."""
    texts = [data.decode(errors="replace") for name, data in files_of(record.root).items() if re.match("record/|site/", name)]  # fmt: skip
    return "".join(texts + [pd.read_parquet(path).to_csv() for path in record.root.glob("record/**/*.parquet")])


def test_an_import_is_masked_before_it_is_stored(record):
    config = {"model_args": f"pretrained=gpt2,token={HUB}", "api_key": "MADEUP2", "eos_token": "KEPT", HUB: 1}
    rows = [{"acc": 1, "client": {"password": "MADEUP3"}, "calls": [{"n": 1}]}] * 2
    put(record, "r.json", json.dumps({"acc": 0.9, "config": config, "rows": rows, "api_keys": ["MADEUP4"]}))
    said = holdsup("import", "r.json", "--kind", "k", "--facet", "url=https://me:MADEUP5@example.org")
    assert "A credential was masked in the facet config_model_args" in said
    record.add_evidence(
        "k", {"a": {"value": None, "reason": f"401 for {HUB}"}}, tables={"rows": pd.DataFrame({"a": [HUB, "b"]})}
    )
    holdsup("render")
    assert "KEPT" in everything_written(record)
    assert "MADEUP" not in everything_written(record) + said


def test_a_script_gets_its_credential_and_its_entry_does_not(record, monkeypatch):
    monkeypatch.setenv("SERVICE_API_KEY", "MADEUP-too")
    code = "import os; print(sys.argv[2]); save(n=len(sys.argv[2]), pw=sys.argv[2], k=os.environ['SERVICE_API_KEY'])"
    script(record, "probe.py", code)
    words = ["exec", "--kind", "k", "--result", "out.json", "--json", "--", "python", "probe.py", "--password"]
    entry = json.loads(holdsup(*words, "MADEUP1"))
    assert entry["metrics"]["n"]["value"] == len("MADEUP1")
    assert "cannot be rerun" in entry["notes"][-1]
    assert "MADEUP" not in everything_written(record)
    assert not json.loads(holdsup(*words, "MADEUP1"))["computed"]

    (record.root / "out.json").unlink()
    assert "environment variable" in holdsup("rerun", entry["id"], code=2)
    assert "environment variable" in holdsup(*words, MASK, code=2)
    assert not (record.root / "out.json").exists()


def test_a_study_step_is_masked(record):
    script(record, "probe.py", "save(n=1)")
    put(
        record,
        "study.yaml",
        f"steps:\n  a:\n    run: python probe.py --token {HUB}\n    result: out.json\n    kind: k\n",
    )
    assert "MADEUP" not in holdsup("run", "study.yaml", code=2).splitlines()[-1]
    holdsup("run", "study.yaml", "--trust")
    assert "MADEUP" not in everything_written(record)
    assert [step["action"] for step in holdsup_json("run", "study.yaml")["steps"]] == ["stored"]


def test_an_entry_that_holds_a_credential_is_masked_when_shown(record):
    result = Result(
        metrics={"acc": Metric(None, reason=f"401 for {HUB}")},
        facets={"model": f"gpt2,token={HUB}", "api_key": "MADEUP2"},
        tables={"rows": pd.DataFrame({"password": ["MADEUP3"], "n": [1]})},
        notes=[HUB],
    )
    provenance = {
        "method": "import",
        "command": "tool --password 'MADEUP 4'",
        "parameters": {"command": ["tool", "--password", "MADEUP 4"]},
        "log": "got MADEUP 4",
        "inputs": [],
        "parents": [],
        "libraries": {},
        "created": "2025-01-01T00:00:00Z",
    }
    id = write_entry(record.root, "k", "key", Draft(result, provenance)).id
    theory(record, {"evidence": "k", "where": 'api_key != "a"', "expect": "acc > 0"})
    record.attach(id, "THEORY-001")
    commands = [("show", id), ("list", "--evidence"), ("check",)]
    shown = "".join(holdsup(*words, *more) for words in commands for more in ([], ["--json"]))
    holdsup("export", id, "--table", "rows", "-o", "site-rows.json")
    holdsup("export", id, "-o", "site-metrics.csv")
    holdsup("render")
    holdsup("render", "--format", "markdown", "-o", "site-markdown")
    shown += "".join(data.decode() for name, data in files_of(record.root).items() if name.startswith("site"))
    assert MASK in shown
    assert "MADEUP" not in shown
