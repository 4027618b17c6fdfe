"""Which entries stand in the place of which others."""

from collections import defaultdict
from collections.abc import Container, Iterable
from graphlib import CycleError, TopologicalSorter

from holdsup.records.evidence.log import Act


class Supersessions:
    """The `supersede` acts as a graph, from each old entry to those that replaced it."""

    def __init__(self, cancelled: Container[str], retracted: Container[str]) -> None:
        self._cancelled = cancelled  # the names of acts
        self._retracted = retracted  # the ids of entries
        self._acts_by_old_entry: defaultdict[str, list[Act]] = defaultdict(list)
        self._successors: dict[str, list[str]] = {}

    def __contains__(self, id: str) -> bool:
        return id in self._acts_by_old_entry

    def add(self, act: Act) -> None:
        """Take in one more `supersede` act."""
        self._acts_by_old_entry[act["evidence"]].append(act)

    def forget(self) -> None:
        """Drop what was worked out, since the log has changed."""
        self._successors.clear()

    def _direct_successors(self, id: str, include_cancelled: bool = False) -> list[str]:
        acts = self._acts_by_old_entry.get(id, ())
        return [act["successor"] for act in acts if include_cancelled or act["name"] not in self._cancelled]

    def ever_later(self, id: str, seen: set[str]) -> list[str]:
        """List the entries that ever superseded this one, directly or through others, nearest first.

        Those in `seen` are passed over and the others are added to it, so that many calls walk each chain once.
        """
        queue = [id]
        seen.add(id)
        for earlier in queue:
            for later in self._direct_successors(earlier, include_cancelled=True):
                if later not in seen:
                    seen.add(later)
                    queue.append(later)
        return queue[1:]

    def successors(self, id: str) -> list[str]:
        """List the entries that stand in this one's place. There are none if it is not superseded.

        A retracted entry supersedes nothing, and nor do entries that, after a merge, supersede each other.
        """
        if id not in self._acts_by_old_entry:
            return []
        if id not in self._successors:
            self._work_out_successors(id)
        return self._successors[id]

    def _work_out_successors(self, start: str) -> None:
        """Find the successors of an entry and of all later ones, the latest first."""
        edges = {start: self._direct_successors(start)}
        queue = list(edges[start])
        for id in queue:
            if id not in edges and id not in self._successors:
                edges[id] = self._direct_successors(id)
                queue += edges[id]
        for cycle in _cycles_latest_first(edges):
            standing = []
            for later in (later for id in cycle for later in edges[id] if later not in cycle):
                standing += self._successors[later] or self._standing_with(later)
            for id in cycle:
                self._successors[id] = list(dict.fromkeys(standing))

    def _standing_with(self, id: str) -> list[str]:
        """List an entry that nothing has replaced, and those that supersede it in turn, less the retracted ones."""
        reached = [id]
        seen = {id}
        for earlier in reached:
            later = [other for other in self._direct_successors(earlier) if other not in seen]
            seen.update(later)
            reached += later
        return [other for other in reached if other not in self._retracted]


def _cycles_latest_first(edges: dict[str, list[str]]) -> Iterable[list[str]]:
    """Group the entries that supersede each other, most of them alone, and put each group after its successors."""
    leader_of = {id: id for id in edges}
    while True:
        groups = defaultdict(list)
        sorter: TopologicalSorter[str] = TopologicalSorter()
        for id, leader in leader_of.items():
            groups[leader].append(id)
            later_leaders = [leader_of[later] for later in edges[id] if later in edges]
            sorter.add(leader, *(other for other in later_leaders if other != leader))
        try:
            return [groups[leader] for leader in sorter.static_order()]
        except CycleError as error:
            _, cycle = error.args
            for leader in cycle:
                leader_of |= dict.fromkeys(groups[leader], min(cycle))
