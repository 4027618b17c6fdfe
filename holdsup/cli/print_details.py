"""Printing items, claims and entries for a terminal."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from holdsup.cli.output import (
    bold,
    coloured,
    pluralise,
    print_heading,
    print_json,
    print_line,
    print_problems,
    print_table,
    shorten,
)
from holdsup.cli.print_metrics import print_metrics, print_metrics_by_model
from holdsup.metrics import format_number
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import EXEC, IMPORT
from holdsup.records.evidence.log import Act
from holdsup.records.evidence.paths import OUTPUTS
from holdsup.records.graph.claims import NoteClaim
from holdsup.records.reports.details import (
    AttachmentDetails,
    ClaimDetails,
    EntryDetails,
    EntrySummary,
    ItemDetails,
    describe_with_columns,
)
from holdsup.records.text.items import as_text, without_comments

if TYPE_CHECKING:
    from holdsup.records.actions.filing import Filed

MAX_INPUTS_SHOWN = 12
INDENT = "  "
# How much `import` and `exec` print of a result. `show` prints all of it.
MAX_FACETS_SHOWN = 12
MAX_METRICS_SHOWN = 30
MAX_TABLES_SHOWN = 8
MAX_COLUMNS_SHOWN = 30  # of each type, in one table


def _day(timestamp: str) -> str:
    return timestamp[: len("2000-01-01")]


def print_claims(claims: Sequence[NoteClaim], indent: str = "") -> None:
    """Print claims with their levels. The author's words for the strength are added where they say more."""
    rows = []
    for claim in claims:
        text = claim.claim if claim.strength == claim.level else f"{claim.claim}  [{claim.strength}]"
        rows.append((f"{claim.note}#{claim.id}", claim.level, text))
    print_table(rows, indent, if_empty="No claims.")


def _print_attachments(attachments: Sequence[AttachmentDetails]) -> None:
    rows = []
    for row in attachments:
        number = f"{row.metric} {format_number(row.value)}" if row.metric else ""
        remarks = "; ".join(filter(None, (number, row.why)))
        rows.append((row.id, row.kind, row.stance, row.target, coloured(row.state), remarks))
    print_table(rows, INDENT)


def print_entries(entries: Sequence[EntrySummary]) -> None:
    """Print a line for each entry."""
    rows = []
    for entry in entries:
        subject = entry.facets.get("model") or entry.facets.get("corpus", "")
        targets = ", ".join(entry.attached)
        rows.append((entry.id, entry.kind, coloured(entry.state), _day(entry.created), subject, targets))
    print_table(rows, if_empty="No evidence.")


def print_item(item: ItemDetails) -> None:
    """Print an item in full."""
    print_line(bold(f"{item.code}: {item.title}"))
    print_table([(name, value) for name, value in _properties(item) if value], INDENT)
    print_problems(item.problems)
    if item.claims:
        print_heading("Claims")
        print_claims(item.claims, INDENT)
    if item.evidence:
        print_heading("Evidence")
        _print_attachments(item.evidence)
    if item.body.strip():
        print_line("\n", without_comments(item.body).strip())


def _properties(item: ItemDetails) -> Iterator[tuple[str, object]]:
    """Yield all of an item's front matter in the author's order, and then what the graph adds to it."""
    related: dict[str, list[str]] = {}
    for reference in item.references:
        related.setdefault(reference["relation"], []).append(reference["code"])
    worked_out = {"status": item.status, "summary": item.summary, "tags": ", ".join(item.tags)}
    for name, value in item.fields.items():
        if name in related:
            yield name, ", ".join([*related.pop(name), *item.outside_references.get(name, [])])
        elif name in worked_out:
            yield name, worked_out.pop(name)
        elif name != "title":
            for index, line in enumerate(_lines_of(value)):
                yield "" if index else name, line
    yield from worked_out.items()
    yield from ((relation, ", ".join(codes)) for relation, codes in related.items())
    yield "verdict", coloured(item.verdict) if item.verdict else None
    yield "backlinks", item.backlinks
    yield "file", item.path


def _lines_of(value: object) -> list[str]:
    """Write a field's value on one line; or, if it is a list of mappings such as `history`, on one for each."""
    elements = value if isinstance(value, list) else [value]
    texts = [" ".join(as_text(element).split()) for element in elements]
    return texts if any(isinstance(element, dict) for element in elements) else [", ".join(texts)]


def print_claim(details: ClaimDetails) -> None:
    """Print one claim, with the evidence on it."""
    print_claims([details.claim])
    print_line("  support: ", details.claim.support)
    _print_attachments(details.evidence)


def report_filed(state: RecordState, filed: "Filed", as_json: bool) -> None:
    """Print the entry that a command filed, or found stored."""
    entry = describe_with_columns(state, filed.entry)
    if as_json:
        print_json(entry.to_json() | {"computed": filed.computed})
        return
    outcome = "filed" if filed.computed else "already stored"
    replaced = [act["evidence"] for act in entry.log if act.get("successor") == entry.id]
    if replaced and filed.computed:
        outcome += f", superseding {', '.join(replaced)}"
    if entry.attached:
        outcome += f", attached to {', '.join(entry.attached)}"
    print_line(bold(entry.id), f"  {entry.kind}, {outcome}")
    if entry.state == "stale":
        print_line(f"  It is stale: {entry.why}. {entry.remedy}")
    elif entry.state != "current":
        print_line(f"  It is {entry.state} {entry.why}. To bring it back, import with --supersedes, or run its study.")
    if entry.provenance.get("method") in (IMPORT, EXEC):
        _print_result_in_brief(entry)
    else:
        _print_result(state, entry)
    if entry.provenance.get("outputs"):
        print_line(f"  outputs: .holdsup/outputs/{entry.id}")
    if "tracer" in entry.provenance:
        print_line()
        print_table([("inputs from", entry.provenance["tracer"]), *_source_rows(entry)], INDENT)


def _print_result(state: RecordState, entry: EntryDetails) -> None:
    print_table(_facet_rows(entry), INDENT)
    print_line()
    print_metrics(entry.metrics, INDENT)
    if entry.provenance.get("method") == "correlate" and "summary" in entry.columns:
        print_line()
        print_metrics_by_model(state.entry(entry.id).table("summary"), INDENT)
    _print_notes(entry)


def _print_result_in_brief(entry: EntryDetails) -> None:
    """Print the facets, metrics, tables and columns that a check can use, with long lists cut."""

    def print_rest(count: int, noun: str) -> None:
        if count > 0:
            print_line(f"  and {pluralise(count, f'more {noun}')}: `holdsup show {entry.id}` lists all")

    facets = _facet_rows(entry)
    print_table([(name, shorten(value)) for name, value in facets[:MAX_FACETS_SHOWN]], INDENT)
    print_rest(len(facets) - MAX_FACETS_SHOWN, "facet")
    if entry.metrics:
        print_line()
    print_table(list(entry.metrics.items())[:MAX_METRICS_SHOWN], INDENT)
    print_rest(len(entry.metrics) - MAX_METRICS_SHOWN, "metric")
    if entry.tables:
        print_line()
    for name in _tables_to_show(entry):
        print_rest(_print_columns(entry, name, MAX_COLUMNS_SHOWN), "column")
    print_rest(len(entry.tables) - MAX_TABLES_SHOWN, "table")
    _print_notes(entry)


def _tables_to_show(entry: EntryDetails) -> list[str]:
    """Choose the first tables. If some must be left out, those with floats, which is where scores are, come first."""
    names = list(entry.tables)
    if len(names) > MAX_TABLES_SHOWN:
        names.sort(key=lambda name: "float" not in entry.columns[name].values())
    return names[:MAX_TABLES_SHOWN]


def _print_columns(entry: EntryDetails, table: str, limit: int | None = None) -> int:
    """Print a table's columns by type, as a check names them. Return how many were left out."""
    print_line(f"  table {table} ({pluralise(entry.tables[table].rows, 'row')})")
    by_type: dict[str, list[str]] = {}
    for name, column_type in entry.columns[table].items():
        by_type.setdefault(column_type, []).append(name)
    print_table([(column_type, ", ".join(names[:limit])) for column_type, names in by_type.items()], 2 * INDENT)
    return sum(len(names) - len(names[:limit]) for names in by_type.values())


def _facet_rows(entry: EntryDetails) -> list[tuple[str, str]]:
    return [(name, value) for name, value in entry.facets.items() if not name.endswith("_fingerprint")]


def _print_notes(entry: EntryDetails) -> None:
    for note in entry.notes:
        print_line("  note: ", note)


def print_entry(state: RecordState, entry: EntryDetails) -> None:
    """Print an entry in full."""
    why = f" ({entry.why})" if entry.why else ""
    print_line(bold(f"{entry.id}: {entry.kind}"), "  ", coloured(entry.state), why)
    for remark in [entry.remedy, *entry.drift]:
        if remark:
            print_line(INDENT, remark)
    _print_result(state, entry)
    if entry.tables:
        print_heading("Tables")
        for name in entry.tables:
            _print_columns(entry, name)
    if entry.attachments:
        print_heading("Attached")
        _print_attachments(entry.attachments)
    print_heading("Provenance")
    print_table(_provenance_rows(entry), INDENT)
    if output := entry.provenance.get("log"):
        print_heading("The end of its output")
        print_line(INDENT, output.replace("\n", f"\n{INDENT}"))
    if entry.log:
        print_heading("Log")
        print_table(map(_act_row, entry.log), INDENT)


def _provenance_rows(entry: EntryDetails) -> Iterator[tuple[str, object]]:
    provenance = entry.provenance
    for key in ("command", "source", "created", "git_commit", "device", "interpreter"):
        if value := provenance.get(key):
            yield key, value
    if "duration" in provenance:
        yield "duration", f"{provenance['duration']:.1f} s"
    if "tracer" in provenance:
        yield "libraries", ", ".join(f"{name} {version}" for name, version in provenance["libraries"].items())
        yield "inputs from", provenance["tracer"]
    yield from _source_rows(entry)
    if provenance.get("outputs"):
        yield "outputs", f"{OUTPUTS}/{entry.id}"
    for figure in entry.figures.values():
        yield "figure", f"record/evidence.d/{entry.id}/{figure.file}"


def _source_rows(entry: EntryDetails) -> Iterator[tuple[str, str]]:
    """Yield a row for each parent, and for the first inputs."""
    for parent in entry.provenance.get("parents", []):
        yield "parent", parent["id"]
    inputs = entry.provenance.get("inputs", [])
    for stored in inputs[:MAX_INPUTS_SHOWN]:
        remarks = []
        if "absent" in stored:
            remarks.append("looked for, and absent")
        if stored.get("scope") == "names":
            remarks.append("listed")
        if not stored["tracked"]:
            remarks.append("pinned")
        yield "input", f"{stored['path']} ({', '.join(remarks)})" if remarks else stored["path"]
    if len(inputs) > MAX_INPUTS_SHOWN:
        yield "input", f"and {len(inputs) - MAX_INPUTS_SHOWN} more"


def _act_row(act: Act) -> tuple[str, ...]:
    particulars = [str(act.get(key)) for key in ("target", "successor", "step", "reason") if key in act]
    particulars += [stored["path"] for stored in act.get("inputs", [])[:MAX_INPUTS_SHOWN]]
    return _day(act["at"]), act["act"], act["by"], " ".join(particulars)
