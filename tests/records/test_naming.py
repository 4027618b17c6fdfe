"""Finding the items that share a title or a condition, beside comparing them all."""

import json
import random

from support import write

from holdsup.records.graph.items import items_where
from holdsup.records.graph.naming import condition_source

WORDS = ["Heads", "heads", "copy", "copy.", " ", "held-out", "LIT-001", "lit-1,", "LIT-tmpabcde", "(LIT-002)", "Straße"]


def test_namesakes_and_lookalikes_are_those_that_comparing_every_item_finds(record):
    rng = random.Random(0)
    write(record, "LIT-001", "formerly: [LIT-tmpabcde]")
    for number in range(1, 150):
        title, condition = (" ".join(rng.choices(WORDS, k=2)) for _ in range(2))
        write(record, f"THEORY-{number:03d}", f"promote_when: {json.dumps(condition)}", title=title)
    state = record.state()
    names = state.names
    items = items_where(state.graph)
    conditions = {item.code: condition_source(item.promote_when, item.checks_json) for item in items}
    hashes = {code: names.condition_hash(condition) for code, condition in conditions.items()}
    plain = {item.code: names.plain_title(item.title) for item in items}
    for item in items:
        namesakes = [code for code in sorted(plain) if item.title and plain[code] == plain[item.code]]
        assert names.titled(item.title) == namesakes
        lookalikes = {other.title for other in items if hashes[item.code] and hashes[other.code] == hashes[item.code]}
        assert names.titles_with_condition(conditions[item.code]) == lookalikes
    assert any("tmp" not in item.title and "tmp" in plain[item.code] for item in items)
