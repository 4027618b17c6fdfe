"""Ways to set up a record and to run the command."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

from click.testing import CliRunner

from holdsup.cli import main
from holdsup.records.text.config import DEFAULT_SCHEMES

REPOSITORY = Path(__file__).parent.parent
CLAIMS = """## Claims

| id | claim | strength | support |
|---|---|---|---|
| C1 | Counts go with linearity | strong (as a correlation) | Fig. 2 |
| C2 | Counts cause it | not claimed | none |
"""


def write(record, code, header="", body="", status=None, title=None):
    scheme = DEFAULT_SCHEMES[code.partition("-")[0]]
    status = status or ("Proposed" if scheme.prefix == "THEORY" else scheme.active)
    path = record.root / scheme.folder / f"{code}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    header = textwrap.dedent(header).strip("\n")
    fields = f"status: {status}\ntitle: {json.dumps(title or 'About ' + code.lower())}\n" + f"{header}\n" * bool(header)
    path.write_bytes(f"---\n{fields}---\n{body}".encode())
    return path


def theory(record, met_if=None, refuted_if=None, code="THEORY-001", prose="It holds.", **more):
    checks = {key: value for key, value in {"met_if": met_if, "refuted_if": refuted_if}.items() if value is not None}
    header = f"promote_when: {prose}\n" * bool(prose) + f"checks: {json.dumps(checks)}" * bool(checks)
    return write(record, code, header, **more)


def attached(record, metrics, kind="probe", target="THEORY-001", stance=None, **more):
    entry = record.add_evidence(kind, metrics, **more)
    record.attach(entry.id, target, stance)
    return entry


def holdsup(*words, code=0, answer=None):
    """Run the command in this process, and return what it printed."""
    result = CliRunner().invoke(main, list(map(str, words)), input=answer, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr if code == 2 else result.stdout


def holdsup_json(*words, code=0):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(holdsup(*words, "--json", code=code), parse_constant=refuse)


def process(*words, **how):
    return subprocess.run([sys.executable, "-m", "holdsup", *map(str, words)], capture_output=True, text=True, **how)


def git(folder, *words):
    return subprocess.run(
        ["git", "-C", str(folder), *map(str, words)], check=True, capture_output=True, text=True
    ).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Work")


def files_of(folder):
    folder = Path(folder)
    found = (path for path in folder.rglob("*") if path.is_file() and ".holdsup" not in path.relative_to(folder).parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}
