"""Counting how much rests on each item."""

from collections import defaultdict
from collections.abc import Iterable, Mapping


def count_dependants(edges: Iterable[tuple[str, str]]) -> dict[str, int]:
    """Count, for each base, the items that rest on it directly or through others. An edge is (dependant, base).

    A set of items is held as the bits of a number, so a long chain costs no walk from each of its links.
    """
    direct = defaultdict(list)
    for dependant, base in edges:
        direct[base].append(dependant)
    order = _dependants_first(direct)
    position = {code: index for index, code in enumerate(order)}
    with_dependants = {code: 1 << index for code, index in position.items()}
    has_cycle = any(position[dependant] > position[base] for base in direct for dependant in direct[base])
    needs_a_pass = True
    while needs_a_pass:
        needs_a_pass = False
        for code in order:
            members = with_dependants[code]
            for dependant in direct.get(code, ()):
                members |= with_dependants[dependant]
            if members != with_dependants[code]:
                with_dependants[code] = members
                needs_a_pass = has_cycle
    return {base: with_dependants[base].bit_count() - 1 for base in direct}


def _dependants_first(direct: Mapping[str, list[str]]) -> list[str]:
    """Order the items so that each comes after all that rest on it, except within a cycle."""
    order = []
    seen = set()
    for start in direct:
        if start in seen:
            continue
        seen.add(start)
        stack = [(start, iter(direct[start]))]
        while stack:
            code, dependants = stack[-1]
            unseen = next((dependant for dependant in dependants if dependant not in seen), None)
            if unseen is None:
                order.append(code)
                stack.pop()
            else:
                seen.add(unseen)
                stack.append((unseen, iter(direct.get(unseen, ()))))
    return order
