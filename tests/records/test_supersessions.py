"""The ledger's successors, against their definition."""

from hypothesis import given
from hypothesis import strategies as st
from support import theory

from holdsup.records.evidence.supersessions import Supersessions

IDS = "abcdefg"


def plain_successors(edges, retracted, id):
    def later(start):
        found = {new for old, new in edges if old == start}
        for _ in IDS:
            found |= {new for old, new in edges if old in found}
        return found - {start}

    def supersedes(new, old):
        return new not in retracted and old not in later(new)

    return {new for new in later(id) if supersedes(new, id) and not any(supersedes(last, new) for last in later(new))}


@given(
    st.lists(st.tuples(*[st.sampled_from(IDS)] * 2), max_size=10), st.sets(st.sampled_from(IDS)), st.permutations(IDS)
)
def test_successors_are_as_defined(edges, retracted, order):
    graph = Supersessions(cancelled=set(), retracted=retracted)
    for old, new in edges:
        graph.add({"name": old + new, "evidence": old, "successor": new})
    for id in order:
        assert sorted(graph.successors(id)) == sorted(plain_successors(edges, retracted, id))


def test_a_long_line_of_successors_and_of_children(record):
    theory(record, {"evidence": "eval", "expect": "acc > 0"})
    with record.batch():
        entry = record.add_evidence("eval", {"acc": 1}, attach="THEORY-001")
        parent = record.add_evidence("features", {"n": 0})
        first_parent = parent
        for number in range(2, 400):
            parent = record.add_evidence("features", {"n": number}, parents=[parent.id])
            entry = record.add_evidence("eval", {"acc": number}, supersedes=entry.id)
        record.add_evidence("eval", {"acc": 400}, supersedes=entry.id, parents=[parent.id])
    assert record.check("THEORY-001").verdict == "met"
    record.retract(first_parent.id, "wrong")
    assert record.check("THEORY-001").verdict == "waiting"
