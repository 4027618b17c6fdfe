"""A record with every kind of page, and markup in every field that a person or an import can fill."""

import json
import shutil

import pandas as pd
from support import REPOSITORY, attached, write

from holdsup.records import Record

MARKUP = '"><img src=x onerror="window.ran=1"><script>window.ran=1</script>{{7*7}}'
SECRET = "/home/some one/private/data.bin"
BODY = f"""# NOTE-009: the title again

{MARKUP} [go](javascript:window.ran=1) [go](  JaVaScRiPt:window.ran=1) <javascript:window.ran=1> [data](data:text/html,x)
![{MARKUP}](https://example.org/far.png) ![near](near.svg) ![dot](dot.png) [[LIT-001|{MARKUP}]] [nowhere](../../docs/x.md)
$\\text{{{MARKUP}}}$ and $\\href{{javascript:window.ran=1}}{{x}}$ and [top](#claims), [none](#none), LIT-009, LIT-404.

<div onclick="window.ran=1">

## Claims

| id | claim | strength | support |
|---|---|---|---|
| C1 | {MARKUP} | weak {MARKUP} | {MARKUP} |

## {MARKUP}

A note[^x"y].

[^x"y]: {MARKUP}
"""
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>top.ran=1</script></svg>'
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000d49444154789c6360000002000001e221bc330000000049454e44ae426082"
)


def make(folder):
    """Make the record in a new folder. Return it, with the entry that has markup in every part."""
    record = Record.open(shutil.copytree(REPOSITORY / "holdsup/templates/example", folder))
    root = record.root
    quoted = json.dumps(MARKUP)
    (root / "holdsup.yaml").write_text(f"title: {quoted}")
    fields = "".join(f"{name}: {quoted}\n" for name in ("summary", "promote_when", "tags", "doi", "paper", quoted))
    write(
        record,
        "NOTE-009",
        fields + f"url: javascript:window.ran=1\nhistory: [{{note: {quoted}, date: {quoted}}}]",
        BODY,
        quoted,
        MARKUP,
    )
    write(record, "LIT-009", status="Rejected", title="A zebra crossing, " + "long " * 90)
    write(record, "LIT-010").write_text("---\na: [\n---\n")
    (root / "record/notes.d/near.svg").write_text(SVG)
    (root / "record/notes.d/dot.png").write_bytes(PNG)
    (root / "a.py").write_text("1")
    outside = folder.parent / "outside input.bin"
    outside.write_text("1")
    entry_parts = {
        "facets": {
            "model": MARKUP,
            "exposure": "exact",
            "path": SECRET,
            "said": "read from /home/someone/private/x.bin",
        },
        "tables": {"rows": pd.DataFrame({MARKUP: [MARKUP, SECRET] * 20, "n": range(40)})},
        "figures": {"plot": root / "record/notes.d/near.svg"},
    }
    metrics = {"r_within_hard_gain": {"value": 0.8, "low": 0.6, "high": 0.9}, "none": {"value": None, "reason": MARKUP}}
    entry = attached(record, metrics, "correlation", inputs=[outside], stance="supports", **entry_parts)
    record.attach(entry.id, "NOTE-009#C1", "contests")
    record.review("THEORY-004", MARKUP, by=MARKUP)
    attached(record, {"a": 1}, "regression", "THEORY-003", inputs=[root / "a.py"])
    (root / "a.py").write_text("2")
    record.retract(attached(record, {"a": 2}, "regression", "THEORY-003").id, MARKUP)
    shutil.rmtree(attached(record, {"a": 3}, "intervention", "THEORY-002").folder)
    for number in range(100, 170):
        write(
            record,
            f"QUESTION-{number}",
            body=f"On LIT-001, see [0.8](../evidence.d/{entry.id}/evidence.json#r_within_hard_gain).",
        )
    return record, entry
