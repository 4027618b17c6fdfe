"""Gathering the comparisons that pages show: an item's entries of one kind, and an entry beside its successor."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from holdsup.metrics import Metric
from holdsup.records.checks.contrary import AskedClause, asked_clauses
from holdsup.records.checks.criteria import EntryCriteria
from holdsup.records.checks.results import ClauseResult, Report
from holdsup.records.checks.state import RecordState
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.ledger import Attachment
from holdsup.records.graph.items import Item
from holdsup.records.reports.comparison import EntryComparison, compare_entries
from holdsup.records.site.forest import Estimate, Forest, Threshold, lay_out_forest
from holdsup.records.site.private_names import for_publishing
from holdsup.records.text import expression
from holdsup.records.text.bounds import Bound, bounds_in

MAX_ENTRIES = 30  # of one kind, on an item's page
MAX_ROWS = 12  # of each group of differences, and of the metrics, on an item's page
MAX_PLOTS = 6
PLOTS_WITHOUT_CHECKS = 2


class ShownComparison(NamedTuple):
    """Entries side by side, with their plots."""

    kind: str
    table: EntryComparison
    plots: list[Forest]
    entries_left_out: int = 0
    rows_left_out: int = 0


class _Quantity(NamedTuple):
    """Something that clauses compare with a number."""

    asked: AskedClause  # the first of them
    bound: Bound
    thresholds: list[Threshold]


def comparisons_of_item(
    state: RecordState, item: Item, attachments: Sequence[Attachment], report: Report | None
) -> list[ShownComparison]:
    """Compare an item's own entries, for each kind of which it has several that are not withdrawn."""
    by_kind: dict[str, list[Entry]] = {}
    for attachment in attachments:
        entry = state.readable_entry(attachment.evidence)
        if entry and not attachment.claim and not state.ledger.is_withdrawn(attachment):
            by_kind.setdefault(entry.kind, []).append(entry)
    several = {kind: entries for kind, entries in sorted(by_kind.items()) if len(entries) > 1}
    clauses = asked_clauses(state, item.checks) if several else []
    results = dict(zip(clauses, _evidence_results(report.clauses), strict=True)) if clauses and report else {}
    return [_compare_kind(state, kind, entries, results) for kind, entries in several.items()]


def _evidence_results(results: Sequence[ClauseResult]) -> Iterator[ClauseResult]:
    for result in results:
        if result.type == "evidence":
            yield result
        yield from _evidence_results(result.clauses)


def _compare_kind(
    state: RecordState, kind: str, entries: list[Entry], results: dict[AskedClause, ClauseResult]
) -> ShownComparison:
    results = {asked: result for asked, result in results.items() if asked.clause.evidence == kind}
    tones = _tones(results)
    # Where they are too many, those that count against the item are never the ones left out.
    by_importance = sorted(entries, key=lambda entry: (tones.get(entry.id) == "bad", entry.created), reverse=True)
    shown = sorted(by_importance[:MAX_ENTRIES], key=lambda entry: (entry.created, entry.id))
    table = for_publishing(compare_entries(state, shown), *shown)
    plots = _plots(state, shown, table, list(results), results)
    checked = [name.partition(".")[0] for asked in results for name in _names_read(asked)]
    metrics = {name: table.metrics[name] for name in [*checked, *table.metrics] if name in table.metrics}
    groups: dict[str, dict[str, Any]] = {**table.differences(), "metrics": metrics}
    cut: dict[str, Any] = {name: dict(list(rows.items())[:MAX_ROWS]) for name, rows in groups.items()}
    rows_left_out = sum(len(groups[name]) - len(cut[name]) for name in groups)
    return ShownComparison(kind, table._replace(**cut), plots, len(entries) - len(shown), rows_left_out)


def _names_read(asked: AskedClause) -> list[str]:
    return [*asked.clause.metric_names(), *asked.clause.column_names()]


def _tones(results: dict[AskedClause, ClauseResult]) -> dict[str, str]:
    """Say of each entry that some clauses have weighed whether it is good or bad for the item."""
    tones = {}
    for asked, result in results.items():
        for entry in result.entries:
            if entry.result == ("pass" if asked.refuting else "fail"):
                tones[entry.id] = "bad"
            elif entry.result == "pass":
                tones.setdefault(entry.id, "good")
    return tones


def comparison_with_successors(state: RecordState, entry: Entry, items: Sequence[Item]) -> ShownComparison | None:
    """Set an entry beside those that it replaced, and those that replaced it. It is attached to `items`."""
    supersessions = [act for act in state.ledger.history(entry.id) if act["act"] == "supersede"]
    earlier = [act["evidence"] for act in supersessions if act["successor"] == entry.id]
    ids = dict.fromkeys([*earlier[-MAX_ENTRIES:], entry.id, *state.ledger.successors(entry.id)[:MAX_ENTRIES]])
    entries = [other for other in map(state.readable_entry, ids) if other]
    if entry not in entries or len(entries) < 2:
        return None
    clauses = [asked for item in items for asked in asked_clauses(state, item.checks)]
    own_clauses = [asked for asked in clauses if asked.clause.evidence == entry.kind]
    table = for_publishing(compare_entries(state, entries), *entries)
    return ShownComparison(entry.kind, table, _plots(state, entries, table, own_clauses, results={}))


def _plots(
    state: RecordState,
    entries: list[Entry],
    table: EntryComparison,
    clauses: list[AskedClause],
    results: dict[AskedClause, ClauseResult],
) -> list[Forest]:
    """Plot each quantity that the clauses test; or, if they test none, the first metrics that differ."""
    labels = _labels(table)
    tones = _tones(results)
    plots = []
    for text, (asked, bound, thresholds) in list(_quantities(clauses).items())[:MAX_PLOTS]:
        estimates = [
            Estimate(label, _measure(state, asked, bound, [entry]), tones.get(entry.id, "plain"))
            for label, entry in zip(labels, entries, strict=True)
        ]
        if asked.clause.over and asked in results:
            estimates.append(_pooled_estimate(state, asked, bound, results[asked]))
        plots.append(lay_out_forest(text, estimates, thresholds))
    if not plots:
        differing = [(name, row) for name, row in table.metrics.items() if len(set(row)) > 1]
        for name, metrics in differing[:PLOTS_WITHOUT_CHECKS]:
            estimates = [
                Estimate(label, metric or Metric(None), "plain") for label, metric in zip(labels, metrics, strict=True)
            ]
            plots.append(lay_out_forest(name, estimates, thresholds=[]))
    return [plot for plot in plots if plot]


def _labels(table: EntryComparison) -> list[str]:
    """Label each entry by its id, with its state if it is not current, or else the facet that best tells it apart."""
    names = [name for name in table.facets if not name.endswith("_fingerprint")]
    telling = max(names, key=lambda name: len(set(table.facets[name])), default=None)
    labels = []
    for index, (id, state) in enumerate(zip(table.ids, table.states, strict=True)):
        value = table.facets[telling][index] if telling else None
        if state != "current":
            labels.append(f"{id} {state}")
        elif value and value[0].isalpha():
            labels.append(f"{id} {value.rpartition('/')[2]}")
        else:
            labels.append(f"{id} {telling} {value}" if value else id)
    return labels


def _quantities(clauses: list[AskedClause]) -> dict[str, _Quantity]:
    quantities: dict[str, _Quantity] = {}
    for asked in clauses:
        clause = asked.clause
        for bound in bounds_in(clause.expect) if clause.expect else ():
            text = bound.quantity
            if bound.reads_rows and (clause.table or clause.rows):
                text += f" ({', '.join(filter(None, (clause.table, clause.rows)))})"
            thresholds = quantities.setdefault(text, _Quantity(asked, bound, [])).thresholds
            threshold = Threshold(bound.threshold, f"{'refuted if' if asked.refuting else 'met if'} {bound.test}")
            if threshold not in thresholds:
                thresholds.append(threshold)
    return quantities


def _measure(state: RecordState, asked: AskedClause, bound: Bound, entries: list[Entry]) -> Metric:
    """Work out a quantity, with its interval if it has one, on one entry or on a pool."""
    numbers = []
    for part in ("", ".low", ".high") if bound.has_interval else ("",):
        quantity = bound.quantity + part
        criteria = EntryCriteria(state, asked.clause._replace(expect=f"{quantity} > 0"))
        tested = criteria.test_pool(entries) if asked.clause.over else criteria.test(entries[0])
        numbers.append(None if tested.passes is None else expression.parse_number(quantity)(tested.values))
    return Metric.of(*numbers)


def _pooled_estimate(state: RecordState, asked: AskedClause, bound: Bound, result: ClauseResult) -> Estimate:
    pool = [state.entries[entry.id] for entry in result.entries if entry.result == "pooled"]
    pool.sort(key=lambda entry: (entry.created, entry.id))
    tone = "plain"
    if result.value is not None:
        tone = "bad" if result.value is asked.refuting else "good"
    metric = _measure(state, asked, bound, pool) if pool else Metric(None)
    return Estimate(f"{result.rows.used if result.rows else 0} pooled", metric, tone, is_pooled=True)
