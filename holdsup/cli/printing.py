"""Items, entries and verdicts as text for a terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from holdsup.cli.output import brief, heading, line, styled, table
from holdsup.metrics import Metric, format_number, format_values
from holdsup.records.checks.reports import VERDICTS, Board, Outcome, Report
from holdsup.records.checks.weighing import result_word
from holdsup.records.text.items import without_comments

if TYPE_CHECKING:
    from holdsup.engine.pipeline.filing import Repeated

Data = Mapping[str, Any]
MOST_INPUTS = 12
_WORDS = {True: "true", False: "false", None: "unknown"}


def problems(found: Sequence[Data]) -> None:
    for each in found:
        line(styled(f"{each['path']}:{each['line']}:", bold=True), " ", each["message"])


def claims(rows: Sequence[Data], indent: str = "") -> None:
    def text(row: Data) -> str:
        return row["claim"] if row["strength"] == row["level"] else f"{row['claim']}  [{row['strength']}]"

    table(((f"{row['note']}#{row['id']}", row["level"], text(row)) for row in rows), indent, "No claims.")


def attachments(rows: Sequence[Data]) -> None:
    table(((r["id"], r["kind"], r["stance"], r["target"], styled(r["state"]), r["why"]) for r in rows), "  ")


def entries(rows: Sequence[Data]) -> None:
    def cells(row: Data) -> tuple[str, ...]:
        model, places = row["facets"].get("model", ""), ", ".join(row["attached"])
        return row["id"], row["kind"], styled(row["state"]), row["created"][:10], model, places

    table(map(cells, rows), empty="No evidence.")


def path(names: Sequence[str], relations: Sequence[str]) -> str:
    return names[0] + "".join(f" ←{relation}─ {name}" for relation, name in zip(relations, names[1:], strict=True))


def item(data: Data) -> None:
    line(styled(f"{data['code']}: {data['title']}", bold=True))
    related: dict[str, list[str]] = {}
    for row in data["references"]:
        related.setdefault(row["relation"], []).append(row["code"])
    facts = {key: data[key] for key in ("status", "summary", "promote_when")}
    facts |= {"verdict": data["verdict"] and styled(data["verdict"]), "tags": ", ".join(data["tags"])}
    facts |= {name: ", ".join(codes) for name, codes in related.items()}
    facts |= {"backlinks": data["backlinks"], "file": data["path"]}
    table(((key, value) for key, value in facts.items() if value), "  ")
    problems(data["problems"])
    if data["claims"]:
        heading("Claims")
        claims(data["claims"], "  ")
    if data["evidence"]:
        heading("Evidence")
        attachments(data["evidence"])
    if data["body"].strip():
        line("\n", without_comments(data["body"]).strip())


def claim(data: Data) -> None:
    claims([data])
    line("  support: ", data["support"])
    attachments(data["evidence"])


def filed(data: Data, new: bool) -> None:
    """After a command that makes evidence."""
    places = f", attached to {', '.join(data['attached'])}" if data["attached"] else ""
    line(styled(data["id"], bold=True), f"  {data['kind']}, {'filed' if new else 'already stored'}{places}")
    if data["state"] != "current":
        line(f"  It is {data['state']} {data['why']}. To bring it back, import with --supersedes, or run its study.")
    result(data)
    if data["provenance"].get("outputs"):
        line(f"  outputs: .holdsup/outputs/{data['id']}")


def result(data: Data) -> None:
    """What an entry found."""
    table(((name, value) for name, value in data["facets"].items() if not name.endswith("_fingerprint")), "  ")
    line()
    table(((name, Metric(**metric)) for name, metric in data["metrics"].items()), "  ")
    for note in data["notes"]:
        line("  note: ", note)


def entry(data: Data) -> None:
    why = f" ({data['why']})" if data["why"] else ""
    line(styled(f"{data['id']}: {data['kind']}", bold=True), "  ", styled(data["state"]), why)
    for text in filter(None, [data["remedy"], *data["drift"]]):
        line("  ", text)
    result(data)
    if data["attachments"]:
        heading("Attached")
        attachments(data["attachments"])
    heading("Provenance")
    table(_provenance(data), "  ")
    if data["log"]:
        heading("Log")
        table(map(_act, data["log"]), "  ")


def differences(done: "Repeated") -> None:
    line(styled(done.entry.id, bold=True), f" supersedes {done.old.id} ({done.entry.kind})")
    rows = [("metric", "before", "after", "difference")]
    for each in done.differences:
        before, after = (format_number(metric.value) if metric else "absent" for metric in (each.before, each.after))
        change = "changed" if each.change is None else f"{each.change:+.3g}"
        rows.append((each.metric, before, after, "same" if each.before == each.after else change))
    table(rows, "  ")


def _provenance(data: Data) -> Iterator[tuple[str, str]]:
    about = data["provenance"]
    yield from ((key, about[key]) for key in ("command", "source", "created", "git_commit", "device") if about.get(key))
    if "duration" in about:
        yield "duration", f"{about['duration']:.1f} s"
    yield from (("parent", parent["id"]) for parent in about.get("parents", []))
    inputs = about.get("inputs", [])
    for each in inputs[:MOST_INPUTS]:
        yield "input", each["path"] if each["tracked"] else f"{each['path']} (pinned)"
    if len(inputs) > MOST_INPUTS:
        yield "input", f"and {len(inputs) - MOST_INPUTS} more"
    if about.get("outputs"):
        yield "outputs", f".holdsup/outputs/{data['id']}"
    yield from (("table", f"{name} ({part['rows']:,} rows)") for name, part in data["tables"].items())
    yield from (("figure", f"record/evidence.d/{data['id']}/{part['file']}") for part in data["figures"].values())


def _act(act: Data) -> tuple[str, ...]:
    what = " ".join(act[key] for key in ("target", "successor", "step", "reason") if key in act)
    return act["at"][:10], act["act"], act["by"], what


def _outcome(outcome: Outcome, indent: str) -> None:
    word = _WORDS[outcome.value]
    colour = {"true": "red", "false": "green"}.get(word, "yellow") if outcome.part == "refuted_if" else None
    line(indent, styled(word.ljust(7), fg=colour) if colour else styled(word.ljust(7)), "  ", outcome.asked)
    inner = indent + " " * 9
    rows = (
        (
            seen.id,
            result_word(seen.result, outcome.part),
            "; ".join(filter(None, [format_values(seen.values), seen.why])),
        )
        for seen in outcome.entries
    )
    table(((name, styled(result), text) for name, result, text in rows), inner)
    for text in [*outcome.saw, *(outcome.missing if outcome.value is False else ())]:
        line(inner, text)
    for clause in outcome.clauses:
        _outcome(clause, indent + "  ")


def report(found: Report) -> None:
    line(styled(found.code, bold=True), "  ", styled(found.verdict), f"  ({found.status})  ", found.title)
    if found.condition:
        line("  promote_when: ", " ".join(found.condition.split()))
    for part in dict.fromkeys(outcome.part for outcome in found.clauses):
        line(f"  {part}")
        for outcome in found.clauses:
            if outcome.part == part:
                _outcome(outcome, "    ")
    for text in found.missing:
        line("  missing: ", text)
    for text in found.notes:
        line("  note: ", text)


def board(found: Board) -> None:
    ordered = sorted(found.items, key=lambda each: VERDICTS.index(each.verdict))
    alarm = "  ← in force, and does not hold"
    rows = ((r.code, styled(r.verdict), r.status, brief(r.title) + (alarm if r.alarming else "")) for r in ordered)
    table(rows, empty="No item has a promote_when or checks.")
    tally = Counter(each.verdict for each in ordered)
    if tally:
        line("\n", ", ".join(f"{n} {verdict}" for verdict, n in tally.items()), ". `holdsup check CODE` says why.")
    if found.problems:
        heading("These faults could hide a condition or a failure:")
        problems(found.problems)
