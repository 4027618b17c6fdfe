"""The record at one moment: its entries, what the log comes to, and where each entry stands."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from operator import attrgetter
from typing import Any

from holdsup.digests import HashCache
from holdsup.errors import HoldsupError, did_you_mean
from holdsup.records import git
from holdsup.records.evidence.entry import Entry
from holdsup.records.evidence.inputs import Change, Watcher
from holdsup.records.evidence.log import Act, Ledger, write_act
from holdsup.records.graph.database import Graph
from holdsup.records.text import codes


def is_entry_id(text: str) -> bool:
    return bool(re.fullmatch(r"ev-[0-9a-f]*|[0-9a-f]{4,10}|kind:.*", text.strip().lower()))


class State:
    """Made afresh for each call on a Record. Its own writes are added to it as they happen."""

    def __init__(self, graph: Graph, digests: HashCache) -> None:
        graph.refresh()
        self.graph, self.digests, self.root, self.config = graph, digests, graph.root, graph.config
        self.watcher = Watcher(self.root, digests)
        self._changes: dict[str, list[Change]] = {}
        self._standings: dict[str, str] = {}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Oldest first."""
        rows = self.graph.rows("SELECT id, kind, key, created, problem, digest FROM evidence")
        digests = json.loads(f"[{','.join(row[5] for row in rows)}]")  # one call is far quicker than one for each
        entries = [Entry(self.root, *row[:5], *digest) for row, digest in zip(rows, digests, strict=True)]
        return {entry.id: entry for entry in sorted(entries, key=attrgetter("created", "id"))}

    @cached_property
    def ledger(self) -> Ledger:
        ((acts,),) = self.graph.rows("SELECT group_concat(data) FROM acts")
        return Ledger(json.loads(f"[{acts or ''}]"), self.resolve)

    @cached_property
    def _names(self) -> dict[str, str]:
        return dict(self.graph.rows("SELECT key, code FROM names"))

    @cached_property
    def _by_key(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.entries.values():
            found.setdefault(entry.key, []).append(entry)
        return found

    @cached_property
    def user(self) -> str:
        return git.user(self.root)

    def resolve(self, code: str) -> str:
        """Today's code for one that was typed or stored; for an item that is gone, the code's plain form."""
        return self._names.get(key := codes.normalise(code), key)

    def with_key(self, key: str) -> list[Entry]:
        return self._by_key.get(key, [])

    def add_entry(self, entry: Entry) -> Entry:
        self._by_key.setdefault(entry.key, []).append(entry)
        self.entries[entry.id] = entry
        return entry

    def log(self, act: str, cancels: Iterable[Act] = (), by: str | None = None, **fields: Any) -> Act:
        ledger = self.ledger  # read before the new file exists
        ledger.add(written := write_act(self.root, act, by or self.user, cancels, **fields))
        self._changes.clear()
        self._standings.clear()
        return written

    def entry_id(self, text: str) -> str:
        """The id that starts so: of an entry, or of one that is gone but still in the log. Or `kind:KIND`."""
        if text.strip().lower().startswith("kind:"):
            return self._only_one(text.partition(":")[2].strip().lower())
        prefix = "ev-" + text.strip().lower().removeprefix("ev-")
        if prefix in self.entries:
            return prefix
        logged = (
            name
            for (name,) in self.graph.rows(
                "SELECT evidence FROM acts WHERE evidence NOT NULL "
                "UNION SELECT json_extract(data, '$.successor') FROM acts WHERE act = 'supersede'"
            )
        )
        found = sorted({name for name in (*self.entries, *logged) if name.startswith(prefix) and prefix != "ev-"})
        if len(found) > 1:
            raise HoldsupError(f"{text} could be {' or '.join(found[:4])}", "Type more of the id.")
        if not found:
            raise HoldsupError(f"this record has no evidence {text}", "`holdsup list --evidence` shows the ids.")
        return found[0]

    def _only_one(self, kind: str) -> str:
        """Never simply the latest, which would change unseen."""
        of_kind = (entry.id for entry in self.entries.values() if entry.kind == kind)
        found = [name for name in of_kind if self.label(name) not in ("retracted", "superseded")]
        if len(found) > 1:
            raise HoldsupError(f"kind:{kind} could be {' or '.join(found[:4])}", "Give the id.")
        if not found:
            hint = did_you_mean(kind, {entry.kind for entry in self.entries.values()} - {kind})
            raise HoldsupError(f"no '{kind}' evidence stands", hint or "`holdsup list --evidence` shows the kinds.")
        return found[0]

    def entry(self, text: str) -> Entry:
        if (name := self.entry_id(text)) not in self.entries:
            raise HoldsupError(f"the folder of {name} is gone", self.remedy(name))
        return self.entries[name]

    def standing(self, name: str) -> str:
        """retracted, missing, altered, stale, superseded or current: the first that applies."""
        if standing := self._standings.get(name):
            return standing
        entry, ledger = self.entries.get(name), self.ledger
        if name in ledger.retractions:
            standing = "retracted"
        elif entry is None or entry.problem:
            standing = "altered" if entry else "missing"
        elif (entry.inputs or entry.parents) and self.changes(name):
            standing = "stale"
        else:
            standing = "superseded" if ledger.successors(name) else "current"
        self._standings[name] = standing
        return standing

    def label(self, name: str) -> str:
        """The standing as people want to hear it: that an entry was replaced matters more than why."""
        standing = self.standing(name)
        return "superseded" if standing == "stale" and self.ledger.successors(name) else standing

    def replacements(self, name: str) -> list[str]:
        """Its successors that were asked something else. A mere repeat leaves what was built on it standing."""
        key = self.entries[name].key
        return [e for e in self.ledger.successors(name) if e not in self.entries or self.entries[e].key != key]

    def accepted(self, name: str) -> set[str]:
        return {token for act in self.ledger.about(name, "accept") for token in act["changes"]}

    def accepted_entries(self, kind: str) -> list[Entry]:
        return [self.entries[e] for e in self.ledger.accepting if e in self.entries and self.entries[e].kind == kind]

    def changes(self, name: str) -> list[Change]:
        """Why the entry is stale: its own inputs' changes and its parents', less those that were accepted."""
        if name not in self._changes:
            entry = self.entries[name]
            found = list(self.watcher.changes(entry.inputs)) if entry.inputs else []
            for parent in (each["id"] for each in entry.parents):
                if (standing := self.standing(parent)) == "stale":
                    found += [
                        Change(c.token, c.text if "(through" in c.text else f"{c.text} (through {parent})")
                        for c in self.changes(parent)
                    ]
                elif standing not in ("current", "superseded"):
                    found.append(Change(f"parent {parent} {standing}", f"its parent {parent} is {standing}"))
                elif later := self.replacements(parent):
                    found.append(
                        Change(f"parent {parent} {later[0]}", f"its parent {parent} is superseded by {later[0]}")
                    )
            accepted = self.accepted(name) if found else set()
            self._changes[name] = list({c.token: c for c in found if c.token not in accepted}.values())
        return self._changes[name]

    def why(self, name: str) -> str:
        """What lies behind a standing other than current."""
        standing = self.label(name)
        if retraction := self.ledger.retraction(name):
            return retraction["reason"]
        if standing == "superseded":
            return "by " + ", ".join(self.ledger.successors(name))
        if standing in ("missing", "altered"):
            return "its folder is gone" if standing == "missing" else str(self.entries[name].problem)
        return "; ".join(change.text for change in self.changes(name))

    def remedy(self, name: str) -> str:
        """The commands that put it right."""
        standing = self.label(name)
        if standing in ("missing", "altered"):
            return f"Restore record/evidence.d/{name} from git, or `holdsup retract {name} --reason ...`."
        if standing == "stale":
            computed = self.entries[name].provenance["method"] != "import"
            again = f"`holdsup rerun {name}`" if computed else f"`holdsup import FILE --supersedes {name}`"
            return f"Use {again}, or `holdsup accept {name} --reason ...` if the change is harmless."
        if standing == "superseded":
            return f"Use {self.ledger.successors(name)[0]}."
        return "Compute or import it again." if standing == "retracted" else ""
