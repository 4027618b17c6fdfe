"""Finding the commit at which a branch left another."""

from pathlib import Path
from typing import NamedTuple

from holdsup.errors import HoldsupError
from holdsup.records.evidence import git

USUAL_NAMES = ("main", "master", "trunk")  # of the main branch
FETCH_HISTORY = "Fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in GitHub's checkout."


class Base(NamedTuple):
    """What the working files are compared with."""

    ref: str  # as it was typed, or the main branch's name
    commit: str  # the last that it shares with HEAD


def find_base(root: Path, ref: str | None) -> Base:
    """Return the merge base of HEAD with a ref or, by default, with the main branch."""
    if not git.is_available(root):
        raise HoldsupError(
            "the record is not in a git repository, or git is not installed", "Run `git init`, and commit."
        )
    if git.head_commit(root) is None:
        raise HoldsupError("the repository has no commit to compare with", "Commit the record first.")
    history = git.History(root)
    name, tips = _main_branch(root) if ref is None else (ref, _tips_of(root, ref))
    if not tips:
        cause = "there is no main branch here" if ref is None else f"git has no branch, tag or commit '{ref}'"
        remedy = "Name one that it has, as in `holdsup diff HEAD`."
        raise HoldsupError(cause, f"{remedy} Or: {FETCH_HISTORY}" if history.is_shallow else remedy)
    commit = git.ask(root, "merge-base", "HEAD", *tips).decode().strip()
    if not commit:
        remedy = FETCH_HISTORY if history.is_shallow else "Name the branch that this one started from."
        raise HoldsupError(f"this branch shares no commit with {name}", remedy)
    return Base(name, commit)


def _tips_of(root: Path, ref: str) -> list[str]:
    """Return the commit of a ref. A clone may have a branch only as origin's."""
    commit = git.find_commit(root, ref) or git.find_commit(root, f"refs/remotes/origin/{ref}")
    return [commit] if commit else []


def _main_branch(root: Path) -> tuple[str, list[str]]:
    """Return the main branch's name, with its commit here and on each remote: any of them may be behind."""
    listing = git.ask(root, "for-each-ref", "--format=%(objectname) %(refname) %(symref)", "refs/heads", "refs/remotes")
    tips: dict[str, list[str]] = {}
    declared = []
    for line in listing.decode(errors="replace").splitlines():
        commit, ref, points_at = line.split(" ")
        if ref == "refs/remotes/origin/HEAD" and points_at:
            declared.append(_branch_name(points_at))
        elif not points_at:
            tips.setdefault(_branch_name(ref), []).append(commit)
    # A clone of a checkout has origin/HEAD wherever that stood, so the usual names go first.
    only_branch = list(tips) if len(tips) == 1 and not git.History(root).is_shallow else []
    name = next((name for name in (*USUAL_NAMES, *declared, *only_branch) if name in tips), "")
    if declared and declared[0] in USUAL_NAMES and declared[0] in tips:
        name = declared[0]
    return name, tips.get(name, [])


def _branch_name(ref: str) -> str:
    if ref.startswith("refs/heads/"):
        return ref.removeprefix("refs/heads/")
    return ref.removeprefix("refs/remotes/").partition("/")[2]
