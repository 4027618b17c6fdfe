"""What git ignores is not published."""

import random
import subprocess

from holdsup.records.site.ignored import IgnoredFiles


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, capture_output=True, text=True).stdout


def test_the_ignored_files_are_those_that_git_names(tmp_path):
    chance = random.Random(0)
    folders = ["", "record/", "record/a/", "record/a/b/", "private/", "new/", "new/deep/private/"]
    paths = [folder + name for folder in folders for name in ("x.md", "y-private.md", "é z.png")]
    rules = ["private/", "*-private.md", "*.png", "!record/a/*.png", "b/", "/x.md", "new/*", "!new/x.md"]
    for number in range(12):
        root = tmp_path / str(number)
        for path in paths:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text("x")
        git(root, "init")
        (root / ".gitignore").write_text("\n".join(chance.sample(rules, 3)))
        (root / ".git/info").mkdir(exist_ok=True)
        (root / ".git/info/exclude").write_text(chance.choice(rules))
        git(root, "add", "-f", *chance.sample(paths, 4))
        expected = {path for path in paths if git(root, "check-ignore", path)}
        assert IgnoredFiles(root).among(paths) == expected
        assert set(filter(IgnoredFiles(root).__contains__, paths)) == expected


def test_links_inner_repositories_and_a_record_that_is_ignored_whole(tmp_path):
    git(tmp_path, "init")
    (tmp_path / ".gitignore").write_text("private/\nscratch/\n")
    for path in ("private/a.md", "record/inner/b.md", "record/inner/c.md", "scratch/record/d.md"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("x")
    git(tmp_path / "record/inner", "init")
    (tmp_path / "record/inner/.gitignore").write_text("b.md")
    (tmp_path / "record/link.md").symlink_to("../private/a.md")
    (tmp_path / "record/folder").symlink_to("../private")
    hidden = ["record/link.md", "record/folder/a.md", "record/inner/b.md"]
    assert IgnoredFiles(tmp_path).among([*hidden, "record/inner/c.md"]) == set(hidden)
    assert "record/d.md" not in IgnoredFiles(tmp_path / "scratch")
