"""Print what Luria's own checks find in each record that is named on standard input, as a line of JSON.

A finding is [kind, code]. `luria lint` also checks its generated pages and its house style, which are left out.
"""

import json
import multiprocessing
import os
import re
import sys

from luria import link_targets, lint, pattern_rules, ref_status
from luria.config import current

CODE = r"[A-Z]+-(?:[0-9]+|tmp[a-z0-9]{5})"


def errors_of(check):
    errors = []
    check(errors)
    return errors


def code_of_file(message):
    return re.search(rf"({CODE})\.md", message)[1]


def findings(root):
    os.environ["LURIA_ROOT"] = root
    found = set()
    for message in errors_of(lint.check_contracts) + errors_of(lint.check_frontmatter):
        if "the body heading disagree" not in message:
            found.add(("field", code_of_file(message)))
    for message in errors_of(lint.check_unique_fields):
        found.update(("unique", code) for code in re.findall(CODE, message.partition(" is held by ")[2]))
    scan = ref_status.scan()
    for sites in scan.dangling.values():
        for site in sites:
            body_start = site.path.read_text().partition("\n---\n")[0].count("\n") + 2
            if not site.excused_by and site.line > body_start:
                found.add(("dangling", site.path.stem))
    broken, _ = link_targets.broken()
    for message in broken + errors_of(lambda errors: lint.check_anchors(errors, rendered={})):
        if re.match(rf"record/\S+/{CODE}\.md", message):
            found.add(("link", code_of_file(message)))
    for name in current().patterns:
        for first, lasts in pattern_rules.edges(name).items():
            found.update((name, f"{first} {last}") for last in lasts)
    return sorted(found)


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:  # Luria caches by process
        for result in pool.imap(findings, sys.stdin.read().splitlines()):
            print(json.dumps(result))
