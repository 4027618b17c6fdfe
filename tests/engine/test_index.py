"""Counts asked of an infini-gram index: on a mock server, and in a folder."""

import json
import time
from itertools import pairwise
from types import SimpleNamespace

import pytest
import tiny
from mock_index import NAME, MockIndex, hangs_up, meetings, positions, replies, stalls, trickles, write_index
from support import files_of, holdsup, holdsup_json

from holdsup.engine import CountConfig, compute, rerun, run_count, run_study
from holdsup.engine.methods.counts.index import client, location, service
from holdsup.errors import HoldsupError

TEXTS = [
    "We know Paris is in France and that France has Paris at its heart",
    "So Rome lies far from the sea and far from the hills and far from all of Italy",
    "Here Rome is in Italy and Mexico City is in Mexico",
    "See Rock AND Roll OR Jazz in France or just Rock in Italy with Roll",
    "Only Paris and Lima are named here",
    "Then France and Peru and Italy and France",
]
FACTS = [
    ("Paris", "France"),
    ("Rome", "Italy"),
    ("Mexico City", "Mexico"),
    ("Rock AND Roll OR Jazz", "France"),
    ("Lima", "Peru"),
    ("Oslo", "Italy"),
]
PADDING = " x" * 100  # the real engine loses a meeting if the window also reaches a mention in the next document
KNOWN = [2, 2, None, 1, 0, 0]


@pytest.fixture(scope="module")
def tokenizer():
    return tiny.byte_level(TEXTS * 3)


def shards_of(encode, padding=""):
    documents = [encode(text + padding) for text in TEXTS]
    return [documents[:3], documents[3:]]


def encoder(tokenizer):
    return lambda text: tokenizer.encode(" " + text, add_special_tokens=False).ids


@pytest.fixture
def server(tokenizer):
    with MockIndex(shards_of(encoder(tokenizer)), encoder(tokenizer)) as mock:
        yield mock
        mock.shutdown()


@pytest.fixture(autouse=True)
def public(monkeypatch, tokenizer):
    """Stands in for the public service, so that no test can reach the real one."""
    with MockIndex(shards_of(encoder(tokenizer)), encoder(tokenizer)) as mock:
        monkeypatch.setattr(location, "PUBLIC_SERVER", mock.address)
        yield mock
        mock.shutdown()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The client's pauses take no time, and are listed."""
    pauses = []
    fake = SimpleNamespace(sleep=pauses.append, monotonic=lambda: time.monotonic() + sum(pauses), time=time.time)
    monkeypatch.setattr(client, "time", fake)
    return pauses


@pytest.fixture(autouse=True)
def facts(record):
    rows = [f"in,{subject},{object},{{}} is in\n" for subject, object in FACTS]
    (record.root / "facts.csv").write_text("relation,subject,object,template\n" + "".join(rows))


def count(work=None, **options):
    return run_count(CountConfig(**{"index": NAME, "relations": "facts.csv", **options}), work)


def pair_counts(result):
    return result.tables["pairs"].units.to_numpy(object, na_value=None).tolist()


def test_the_command_files_what_the_index_says(record, server, public):
    words = ["count", "--index", NAME, "--relations", "facts.csv", "--server", server.address]
    holdsup(*words)
    entry = record.entry("kind:count")
    assert entry.table("pairs").units.to_numpy(object, na_value=None).tolist() == KNOWN
    mentions = dict(entry.table("terms")[["term", "mentions"]].values)
    assert [mentions[term] for term in ("France", "Rock AND Roll OR Jazz", "Oslo")] == [5, 1, 0]
    assert entry.metrics["pairs_found"][:3] == (3, 3, 4)
    assert entry.metrics["pairs_unknown"].value == 1
    assert entry.facets.items() >= {"unit": "meeting", "window": "100", "exposure": "proxy", "server": "own"}.items()
    assert not any(b"127.0.0.1" in content for content in files_of(record.root).values())

    sent = len(server.requests)
    holdsup(*words)
    assert len(server.requests) == sent
    assert public.requests == []


def test_it_says_first_what_it_will_send(server, capsys):
    server.faults[0] = replies(400, {"error": "no"})
    with pytest.raises(HoldsupError):
        count(server=server.address.replace("//", "//me:secret@"), rate=0.1)
    said = capsys.readouterr().err
    assert "10 terms and 6 pairs" in said
    assert f"such as 'Paris', and which of them form pairs, to 127.0.0.1:{server.server_port}." in said
    assert "3 min at best" in said
    assert "secret" not in said


def test_the_window_is_asked_for_and_named(server):
    result = count(server=server.address, window=5)
    assert pair_counts(result)[:2] == [2, 1]
    assert result.facets["window"] == "5"


@pytest.mark.parametrize(
    "term", ["Rock AND Roll", "AND Roll OR Jazz", "Rock AND", "Rock AND AND OR 7", "Roll OR  Jazz"]
)
@pytest.mark.parametrize("family", ["byte_level", "sentence_piece", "bytes"])
def test_a_term_with_an_operator_has_the_tokens_of_the_whole(server, record, term, family):
    if family == "bytes":
        server.encode = lambda text: list(text.encode())
    elif family == "sentence_piece":
        pieces = tiny.sentence_piece(TEXTS * 3)
        pieces.pre_tokenizer.split = True  # no token of Llama's runs over the start of a word
        server.encode = lambda text: pieces.encode(text, add_special_tokens=False).ids
    index = service.ServedIndex(CountConfig(index=NAME, relations="facts.csv", server=server.address))
    assert index.find_term(term).token_ids == server.encode(term)


def test_an_approximate_count_is_marked_and_an_approximate_0_is_unknown(server):
    server.pair_reply = {"count": 40, "approx": True}
    result = count(server=server.address)
    assert pair_counts(result) == [40, 40, None, 40, 40, 0]
    assert result.tables["pairs"].approximate.tolist() == [True, True, False, True, True, False]

    server.pair_reply = {"count": 0, "approx": True}
    result = count(server=server.address)
    assert pair_counts(result) == [None] * 5 + [0]
    assert result.metrics["pairs_found"][:3] == (0, 0, 5)
    assert (result.metrics["pairs_approximate"].value, result.metrics["pairs_unknown"].value) == (4, 5)
    assert "Pair counts that are unknown, since a sample of the mentions held no meeting: 4." in result.notes


def test_a_sample_that_the_engine_calls_exact_is_approximate(server):
    """Paris has 3 mentions and France 5, neither above 5. But each of two shards may have only 3 looked at."""
    server.pair_reply = {"count": 0, "approx": False}
    assert pair_counts(count(server=server.address, sample_above=5))[0] == 0
    server.shards[1] += [server.encode("France")]
    assert pair_counts(count(server=server.address, sample_above=6))[0] is None


FAULTS = {
    "server error": replies(500, {"error": "Internal server error"}),
    "error in a good reply": replies(200, {"error": "busy", "count": 0, "approx": False}),
    "gateway page": replies(502, b"<html>Bad gateway</html>"),
    "portal page": replies(200, b"<html>Sign in</html>"),
    "forbidden": replies(403, {"message": "Forbidden"}),
    "cut short": replies(200, b'{"count": 1', {"Content-Length": "40"}),
    "no fields": replies(200, {}),
    "a list": replies(200, [1]),
    "negative": replies(200, {"count": -1, "approx": False, "token_ids": [1], "segment_by_shard": [[3, 1]]}),
    "no approx": replies(200, {"count": 0}),
    "hangs up": hangs_up,
    "stalls": stalls,
    "trickles": trickles,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_changes_no_count(server, monkeypatch, fault):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.3)
    server.faults = dict.fromkeys([1, 16], FAULTS[fault])
    assert pair_counts(count(server=server.address)) == KNOWN
    assert server.requests[1] == server.requests[2]
    assert server.requests[16] == server.requests[17]
    assert "max_diff_tokens" in server.requests[16]


def test_it_backs_off_then_gives_up_and_later_resumes(record, server, clock, capsys):
    options = {"index": NAME, "relations": "facts.csv", "server": server.address}
    server.faults = dict.fromkeys(range(4, 12), replies(503, {"error": "down\x1b[2J"}))
    with pytest.raises(HoldsupError, match=r"the count of 'Italy': HTTP 503, 'down \[2J'.*answers so far are kept"):
        compute(record, "count", **options)
    waits = [pause for pause in clock if pause >= 1]
    assert [wait <= pause <= 1.25 * wait for wait, pause in zip([1, 2, 4, 8, 16, 32, 64], waits, strict=True)] == [
        True
    ] * 7
    assert holdsup_json("list", "--evidence")["evidence"] == []

    (log,) = record.root.glob(".holdsup/work/*/answers-*")
    log.write_bytes(log.read_bytes()[:-3])  # as a kill may leave it
    server.requests.clear()
    server.faults.clear()
    entry = compute(record, "count", **options).entry
    assert "Resuming: 2 are already answered." in capsys.readouterr().err
    assert [request["query"] for request in server.requests[:3]] == ["", "Rome", "Italy"]
    assert entry.table("pairs").equals(count(server=server.address).tables["pairs"])


def test_answers_for_other_settings_are_not_taken_up(server, tmp_path):
    assert pair_counts(count(tmp_path, server=server.address))[1] == 2
    assert pair_counts(count(tmp_path, server=server.address, window=5))[1] == 1


def test_it_keeps_to_the_rate_and_slows_down_when_told(server, clock):
    times = []
    answer = server.answer
    server.answer = lambda request: times.append(client.time.monotonic()) or answer(request)
    server.faults[5] = replies(429, {}, {"Retry-After": "90"})
    count(server=server.address, rate=0.5)
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert gaps == pytest.approx([2] * 4 + [92] + [4] * (len(gaps) - 5), abs=0.5)


@pytest.mark.parametrize("pause", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_very_long_pause_is_not_waited_for(server, pause):
    server.faults[1] = replies(429, {}, {"Retry-After": pause})
    with pytest.raises(HoldsupError, match="a pause of over 10 minutes"):
        count(server=server.address)
    assert len(server.requests) == 2


def test_no_term_goes_to_a_server_that_lacks_the_index_or_to_where_it_redirects(server, public):
    with pytest.raises(HoldsupError, match="Invalid index: v4_other_gpt2"):
        count(server=server.address, index="v4_other_gpt2")
    server.faults[1] = replies(307, {}, {"Location": public.address})
    with pytest.raises(HoldsupError, match="HTTP 307"):
        count(server=server.address)
    assert [request["query"] for request in server.requests] == ["", ""]
    assert public.requests == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "my_index"}, "neither a folder nor the name of a public index"),
        ({"index": "indexes/v4_tiny_gpt2"}, "no such folder"),
        ({"tokenizer": "gpt2"}, "there is no folder"),
        ({"steps": "5"}, "--steps does not apply"),
        ({"run": "model"}, "--run does not apply"),
        ({"unit": "document"}, "--unit does not apply"),
        ({"ignore_case": True}, "--ignore-case does not apply"),
        ({"corpus": "facts.csv"}, "one source"),
        ({"index": None, "corpus": "facts.csv", "window": 5}, "--window applies only with --index"),
        ({"rate": 50}, "shared"),
        ({"sample_above": 10**6}, "500000 or less"),
        ({"server": "localhost"}, "not a web address"),
        ({"server": ""}, "not a web address"),
    ],
)
def test_a_bad_request_sends_nothing(public, options, message):
    with pytest.raises(HoldsupError, match=message):
        count(**options)
    assert public.requests == []


def test_each_server_has_its_own_entry(record, server, public):
    own = compute(record, "count", index=NAME, relations="facts.csv", server=server.address).entry
    shared = compute(record, "count", index=NAME, relations="facts.csv").entry
    assert (own.facets["server"], shared.facets["server"]) == ("own", "public")
    assert shared.provenance["command"] == f"holdsup count --relations facts.csv --index {NAME}"
    with pytest.raises(HoldsupError, match="Invalid index"):
        compute(record, "count", index="v4_other_gpt2", relations="facts.csv")


def test_the_options_of_an_index_are_no_part_of_another_count(record):
    (record.root / "text.txt").write_text(TEXTS[0])
    entry = compute(record, "count", corpus="text.txt", relations="facts.csv").entry
    assert not entry.provenance["parameters"].keys() & {"index", "window", "sample_above", "server", "rate"}


def test_a_study_is_given_its_server_and_never_falls_back_to_the_public_one(record, server, public):
    study = record.root / "study.yaml"
    study.write_text(f"steps:\n  count: {{index: {NAME}, relations: facts.csv, window: 5}}\n")
    assert [step.action for step in run_study(record, study, dry_run=True, server=server.address)] == ["compute"]
    assert server.requests == []
    holdsup("run", study, "--server", server.address)
    (step,) = run_study(record, study, server=server.address)
    assert step.action == "stored"
    assert record.entry(step.id).facets["window"] == "5"

    assert "Give --server again" in holdsup("run", study, code=2)
    assert "Give --server again" in holdsup("rerun", step.id, code=2)
    assert rerun(record, step.id, server=server.address)[-1].entry.metrics == record.entry(step.id).metrics
    assert public.requests == []


@pytest.mark.parametrize("written", ["server: {}", "for_each: {{server: [{}]}}"])
def test_a_study_cannot_name_a_server(record, server, written):
    named = written.format(json.dumps(server.address))
    (record.root / "study.yaml").write_text(f"steps:\n  count: {{index: {NAME}, relations: facts.csv, {named}}}\n")
    assert "study.yaml:2" in holdsup("run", "study.yaml", code=2)
    assert server.requests == []


# A local index


@pytest.fixture
def folder(record, tokenizer):
    """Its path has words by which the engine would mistake its files."""
    tokenizer.save("tokenizer.json")
    return write_index(record.root / "tokenized/stable", shards_of(encoder(tokenizer)), width=2)


@pytest.mark.parametrize("window", [3, 100])
@pytest.mark.parametrize(
    ("family", "width"), [("byte_level", 2), ("byte_level", 4), ("sentence_piece", 2), ("bytes", 1)]
)
def test_the_real_engine_agrees_with_loops(record, family, width, window):
    pytest.importorskip("infini_gram")
    options = {}
    if family == "bytes":
        encode = lambda text: list(text.encode())  # noqa: E731
    else:
        tokenizer = getattr(tiny, family)(TEXTS * 3)
        if family == "sentence_piece":
            tokenizer.pre_tokenizer.split = True
        tokenizer.save("tokenizer.json")
        options["tokenizer"] = "tokenizer.json"
        space = " " if family == "byte_level" else ""
        encode = lambda text: tokenizer.encode(space + text, add_special_tokens=False).ids  # noqa: E731
    documents = [encode(text + PADDING) for text in TEXTS]
    write_index(record.root / "tokenized/stable", [documents], width)
    result = count(index="tokenized/stable", window=window, **options)
    for term, mentions in result.tables["terms"][["term", "mentions"]].values:
        assert mentions == sum(len(positions(document, encode(term))) for document in documents)
    expected = [meetings(documents, encode(subject), encode(object), window) for subject, object in FACTS]
    expected[FACTS.index(("Mexico City", "Mexico"))] = None
    assert pair_counts(result) == expected


def test_a_local_index_is_an_input_and_is_never_taken_for_a_name(record, folder, public, tokenizer):
    pytest.importorskip("infini_gram")
    write_index(record.root / NAME, shards_of(encoder(tokenizer), PADDING), width=2)
    entry = compute(record, "count", index=NAME, tokenizer="tokenizer.json", relations="facts.csv").entry
    assert entry.table("pairs").units.to_numpy(object, na_value=None).tolist() == KNOWN
    assert "server" not in entry.facets

    for path in folder.glob("*.0"):
        path.rename(record.root / NAME / f"{path.stem}.2")
    assert record.state().staleness.status(entry.id) == "stale"
    (record.root / NAME).rename("elsewhere")
    assert "no such folder" in holdsup("rerun", entry.id, code=2)
    assert public.requests == []


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("table.1", None, "has no table.1"),
        ("tokenized.0", None, "has no tokenized.0"),
        ("table.0", lambda data: data[:-1], "does not fit"),
        ("table.0", lambda data: bytes(len(data)), "not the suffix array"),
        ("table.0", lambda data: data[::-1], "not the suffix array"),
        ("tokenized.1", lambda data: data[:-2], "does not fit"),
        ("tokenized.1", lambda data: b"", "it is empty"),
        ("offset.0", lambda data: data[:-1], "cut short"),
        ("offset.0", lambda data: b"\x02" + data[1:], "does not point"),
    ],
)
def test_a_damaged_index_is_refused(folder, name, damage, message):
    path = folder / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(HoldsupError, match=message):
        count(index=folder, tokenizer="tokenizer.json")


def test_a_missing_or_wrong_tokenizer_is_refused(folder):
    with pytest.raises(HoldsupError, match="Give --tokenizer"):
        count(index=folder)
    tiny.byte_level([text[::-1] for text in TEXTS]).save("other.json")
    with pytest.raises(HoldsupError, match="not those of other"):
        count(index=folder, tokenizer="other.json")
