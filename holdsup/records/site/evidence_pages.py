"""What the site shows of evidence: a card where it is attached, a page for each entry, and their list."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from holdsup.records import describing
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.log import Attachment
from holdsup.records.graph import impact
from holdsup.records.site.jobs import Job, paged, without_paths
from holdsup.records.state import State

CARD_METRICS = 4
MOST_RESTING = 100


class EvidencePages:
    def __init__(self, state: State, cards: Mapping[str, tuple[str, str, str]]) -> None:
        self.state, self.cards = state, cards
        self.attached = describing.by_entry(state)

    def known(self, attached: Iterable[Attachment]) -> list[str]:
        """Those that have a page."""
        return sorted({each.evidence for each in attached if each.evidence in self.state.entries})

    def card(self, each: Attachment, asked: Sequence[str]) -> dict[str, Any]:
        """With the metrics that the item's checks ask about, and then the entry's leading ones."""
        card = describing.attachment(self.state, each)
        card |= {"claim": each.claim, "metrics": [], "facets": {}, "figure": None}
        card["known"] = (entry := self.state.entries.get(each.evidence)) is not None
        if entry and not entry.problem:
            metrics = entry.metrics
            names = [n for n in dict.fromkeys([*asked, *entry.document.get("headline", metrics)]) if n in metrics]
            card["metrics"] = [
                (name, metrics[name].to_json()) for name in names[: max(CARD_METRICS, len(set(asked) & set(names)))]
            ]
            card["facets"] = {k: v for k, v in entry.facets.items() if k in ("origin", "model", "corpus", "exposure")}
            card["figure"] = next(iter(entry.document["figures"].values()), None)
        return without_paths(card)

    def unsound(self) -> list[dict[str, Any]]:
        state = self.state
        names = [
            name for name in {**state.entries, **self.attached} if state.label(name) in ("stale", "altered", "missing")
        ]
        return without_paths([
            {"id": name, "state": state.label(name), "why": state.why(name), "known": name in state.entries}
            | {"attached": [self._place(a) for a in self.attached.get(name, []) if not a.detached]}
            for name in names
        ])  # fmt: skip

    def _place(self, each: Attachment) -> tuple[str, str | None, Any]:
        return each.code, each.claim, self.cards.get(each.code)

    def jobs(self) -> Iterator[Job]:
        newest_first = list(reversed(self.state.entries.values()))
        yield from (Job(entry.id, "evidence", self._page(entry)) for entry in newest_first)
        yield from paged("evidence", [], "entries", list(map(self._row, newest_first)), 500)

    def _row(self, entry: Entry) -> tuple[Any, ...]:
        places = [self._place(a) for a in self.attached.get(entry.id, []) if not a.detached]
        model, origin = without_paths(entry.facets.get("model", "")), entry.facets.get("origin", "")
        return entry.id, entry.kind, self.state.label(entry.id), entry.created[:10], model, origin, places

    @cached_property
    def _support(self) -> Any:
        return impact.Support(self.state)

    def _page(self, entry: Entry) -> dict[str, Any]:
        attached = self.attached.get(entry.id, [])
        data = describing.entry(self.state, entry, attached)
        data["drift"] = []  # that is this machine's affair
        if command := data["provenance"].get("command"):  # word by word, since a path may hold spaces
            words = without_paths(shlex.split(command))
            data["provenance"] = data["provenance"] | {
                "command": " ".join(w if w.startswith("…/") else shlex.quote(w) for w in words)
            }
        resting = self._support.resting_on(entry.id)
        named = {
            entry.id,
            *(p["id"] for p in entry.parents),
            *(a.get(k) for a in data["log"] for k in ("evidence", "successor")),
        }
        return {
            "entry": without_paths(data),
            "places": [self._place(each) for each in attached],
            "known": sorted(name for name in named if name in self.state.entries),
            "resting": [(row, self.cards.get(row["code"].partition("#")[0])) for row in resting[:MOST_RESTING]],
            "resting_count": len(resting),
        }
