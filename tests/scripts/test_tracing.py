"""Finding what a run depends on, with strace and with Python's audit hook."""

import os
import shutil
import sqlite3
import subprocess

import numpy as np
import pandas as pd
import pytest
from scripting import PYTHON, execute, inputs_of, put, refusal, script, state_of, value_of
from support import commit, git, holdsup, holdsup_json, write

posix = pytest.mark.skipif(os.name == "nt", reason="needs links and a shell")


def test_each_way_of_reading_is_seen_and_nothing_else(record, tracer):
    for name in (
        "plain.txt",
        "by path.txt",
        'odd "é"<,>\\.txt' if os.name != "nt" else "é.txt",
        "child.txt",
        "fork.txt",
        "thread.txt",
        "unread.txt",
    ):
        put(record, f"data/{name}", "1")
    np.save("data/a.npy", [1])
    np.ones(1).tofile("data/raw.bin")
    np.ones(1).tofile("data/mapped.bin")
    with sqlite3.connect("data/a.db") as db:
        db.execute("CREATE TABLE t (a)")
    put(record, "code/helper.py", "X = 1")
    put(record, "code/package/__init__.py")
    put(record, "code/package/inner.py")
    put(record, "code/child.py", "open('data/child.txt')")
    put(record, "code/unused.py")
    odd = next(name for name in os.listdir("data") if "é" in name)
    code = f"""
        import importlib.metadata, multiprocessing, os, pathlib, sqlite3, subprocess, tempfile, threading
        import numpy as np
        import helper, package.inner
        def read(): open("data/fork.txt")
        if __name__ == "__main__":
            importlib.metadata.version("numpy")
            open("code/../data/plain.txt")
            pathlib.Path("data/by path.txt").read_text()
            open("data/" + {odd!r})
            np.load("data/a.npy"), np.fromfile("data/raw.bin"), np.memmap("data/mapped.bin")
            sqlite3.connect("data/a.db").execute("SELECT * FROM t")
            subprocess.run([sys.executable, "code/child.py"], check=True)
            for worker in (multiprocessing.get_context("spawn").Process(target=read), threading.Thread(target=open, args=["data/thread.txt"])):
                worker.start()
                worker.join()
            with tempfile.TemporaryDirectory(dir=".") as scratch:
                open(scratch + "/a", "w").close(), open(scratch + "/a")
            open("made.txt", "w").write("1"), open("made.txt").read()
            save("temporary.json", n=1)
            os.chdir("code")
            os.replace("../temporary.json", "../out.json")
    """
    script(record, "code/run.py", code)
    data = {f"data/{name}" for name in os.listdir("data")} - {"data/unread.txt"}
    modules = {"code/run.py", "code/helper.py", "code/child.py", "code/package/__init__.py", "code/package/inner.py"}
    first = execute("code/run.py")
    assert inputs_of(first) == data | modules
    assert set(first["provenance"]["run"]["wrote"]) == {"made.txt", "out.json"}
    # The second time, Python opens the compiled modules and not their sources.
    assert inputs_of(execute("code/run.py", options=["--again"])) == data | modules

    for unrelated in ("data/unread.txt", "data/new.txt", "code/unused.py", "code/new.py", "new.py", "made.txt"):
        put(record, unrelated, "2")
    write(record, "NOTE-001")
    assert state_of(first) == "current"
    put(record, "code/package/inner.py", "# a change")
    assert state_of(first) == "stale"


@pytest.mark.parametrize(
    "listing",
    ["os.listdir('code')", "glob.glob('code/*')", "list(pathlib.Path('code').iterdir())", "list(os.walk('code'))"],
)
def test_a_listed_folder_is_an_input_even_if_python_looked_in_it_too(record, tracer, listing):
    put(record, "code/a.csv")
    script(record, "code/run.py", f"import glob, os, pathlib; {listing}; save('code/out.json', n=1)")
    entry = execute("code/run.py", result="code/out.json")
    assert inputs_of(entry) == {"code", "code/run.py"}
    put(record, "code/a.csv", "its content was not read")
    put(record, "code/.DS_Store")
    assert state_of(entry) == "current"
    new = put(record, "code/b.csv")
    assert record.show(entry["id"])["why"] == "code/b.csv is new in the input folder code"
    new.unlink()
    (record.root / "code/a.csv").unlink()
    assert record.show(entry["id"])["why"] == "input code/a.csv is gone"


@posix
def test_a_shells_listing_counts_in_a_folder_where_python_looks_for_modules(record, with_strace):
    script(record, "code/run.py", "save(n=len(sys.argv))")
    holdsup("exec", "--kind", "probe", "--result", "out.json", "--", "sh", "-c", "exec python code/run.py code/*.csv")
    assert inputs_of(holdsup_json("show", "kind:probe")) == {"code", "code/run.py"}


def test_a_script_finds_python_as_it_would_be_alone(record, tracer, monkeypatch):
    code = """
        import os, pickle, shutil
        import sibling
        assert pickle.loads(pickle.dumps(os.listdir))(path="empty") == []
        save(search=sys.path, safe_removal=shutil.rmtree.avoids_symlink_attacks, stdin=sys.stdin.read(), n=1)
    """
    script(record, "run.py", code)
    put(record, "sibling.py")
    (record.root / "empty").mkdir()
    subprocess.run([PYTHON, "run.py"], stdin=subprocess.DEVNULL, check=True)
    alone = (record.root / "out.json").read_text()
    holdsup("rerun", execute("run.py")["id"])  # a command that computes sets PYTHONSAFEPATH for itself
    assert (record.root / "out.json").read_text() == alone


def test_a_file_that_was_looked_for_is_an_input_and_a_cache_that_was_made_is_not(record, tracer):
    code = """
        try: open("override.yaml")
        except OSError: pass
        try: open("cache.txt")
        except OSError: open("cache.txt", "w").write("1")
        save(n=1)
    """
    script(record, "run.py", code)
    entry = execute("run.py")
    assert inputs_of(entry) == {"run.py", "override.yaml"}
    put(record, "override.yaml")
    assert state_of(entry) == "stale"
    second = execute("run.py")
    assert inputs_of(second) == {"run.py", "override.yaml", "cache.txt"}
    assert second["state"] == "current"
    assert second["notes"] == [f"It read cache.txt, which {entry['id']} wrote from older inputs."]


@posix
def test_a_link_that_is_pointed_elsewhere_is_a_change(record, tracer):
    put(record, "one.txt", "1")
    put(record, "two.txt", "2")
    (link := record.root / "current.txt").symlink_to("one.txt")
    script(record, "run.py", "save(n=int(open('current.txt').read()))")
    entry = execute("run.py")
    link.unlink()
    link.symlink_to("two.txt")
    assert state_of(entry) == "stale"


def prepare_native_reading(record):
    git(record.root, "init", "-q")
    put(record, ".gitignore", "*.log\n")
    put(record, "study/unread.py")
    put(record, "study/ignored.log")
    put(record, "elsewhere/unread.py")
    pd.DataFrame({"a": [1]}).to_parquet("study/a.parquet")
    put(record, "study/b.txt")
    commit(record.root)


NATIVE = {
    "import pyarrow.parquet as pq; pq.read_table('study/a.parquet')": ("study/a.parquet", "pyarrow was loaded"),
    "import subprocess; subprocess.run(['cat', 'b.txt'], cwd='study')": ("study/b.txt", "cat ran"),
    "import os; os.system('cat study/b.t*')": ("study/b.txt", "sh ran"),
    "import subprocess; subprocess.run([sys.executable, '-I', '-c', 'open(\"study/b.txt\")'])": ("study/b.txt", " ran"),
}


@posix
@pytest.mark.parametrize("code", NATIVE)
def test_strace_sees_what_python_cannot(record, with_strace, code):
    prepare_native_reading(record)
    script(record, "study/run.py", f"{code}; save(n=1)")
    entry = execute("study/run.py")
    assert inputs_of(entry) - {"study"} == {"study/run.py", NATIVE[code][0]}
    assert entry["provenance"]["tracer"] == "strace"


@posix
@pytest.mark.parametrize("code", NATIVE)
def test_without_strace_the_whole_folder_counts_where_reads_may_be_unseen(record, with_hook, code):
    prepare_native_reading(record)
    script(record, "study/run.py", f"{code}; save('study/out.json', n=1)")
    entry = execute("study/run.py", result="study/out.json")
    assert inputs_of(entry) == {"study/run.py", "study/unread.py", "study/a.parquet", "study/b.txt"}
    assert "all that git tracks in study, since" in entry["provenance"]["tracer"]
    assert NATIVE[code][1] in entry["provenance"]["tracer"]


@posix
def test_a_whole_folder_leaves_out_the_record_and_the_results_of_other_runs(record, with_hook):
    write(record, "NOTE-001")
    record.render()
    script(record, "run.py", "import os; os.system('true'); save(sys.argv[1], n=1)")
    first = execute("run.py", "a.json", result="a.json")
    second = execute("run.py", "b.json", result="b.json")
    assert inputs_of(first) == inputs_of(second) == {"run.py"}


@posix
def test_a_program_in_another_language(record, tracer):
    put(
        record, "tools/lines.sh", '#!/bin/sh\ncd tools; echo "{\\"n\\": $(cat ../data/*.txt | ./count)}" > ../out.json'
    ).chmod(0o755)
    shutil.copy(shutil.which("wc"), "tools/wc")
    put(record, "tools/count", "#!/bin/sh\n./wc -l").chmod(0o755)
    put(record, "data/a.txt", "1\n2\n")
    words = ["--kind", "lines", "--result", "out.json", *(["--input", "data"] if tracer == "with_hook" else [])]
    holdsup("exec", *words, "--", "tools/lines.sh")
    entry = holdsup_json("show", "kind:lines")
    assert value_of(entry, "n") == 2
    assert inputs_of(entry) == {"tools/lines.sh", "tools/count", "tools/wc", "data/a.txt", "data"}
    assert entry["provenance"]["interpreter"] == "tools/lines.sh"


CACHING = """
    import os
    if not os.path.exists("cache.txt"): open("cache.txt", "w").write(open("data.txt").read())
    save(n=int(open("cache.txt").read()))
"""


@pytest.mark.parametrize("ignored", ["", "cache.txt", "*.txt"])
@pytest.mark.parametrize("used_first", [False, True])
def test_a_scripts_own_cache_does_not_hide_the_data_behind_it(record, tracer, ignored, used_first):
    git(record.root, "init", "-q")
    put(record, ".gitignore", ignored)
    put(record, "data.txt", "5")
    script(record, "run.py", CACHING)
    execute("run.py")
    if used_first:
        assert "data.txt" in inputs_of(record.show(holdsup_json("rerun", "kind:probe")["id"]))
    put(record, "data.txt", "-5")
    assert "Delete cache.txt" in refusal(PYTHON, "run.py")
    os.remove("cache.txt")
    assert value_of(execute("run.py"), "n") == -5


def test_a_folder_or_a_module_that_was_looked_for_is_an_input(record, tracer):
    code = """
        import glob
        try: import local_settings
        except ImportError: pass
        save(n=len(glob.glob("extra/*.csv")))
    """
    script(record, "code/run.py", code)
    entry = execute("code/run.py")
    assert inputs_of(entry) == {"code/run.py", "code/local_settings.py", "extra"}
    put(record, "extra/a.csv")
    assert state_of(entry) == "stale"


@posix
@pytest.mark.parametrize(
    "command", [["env", "PYTHONPATH=lib", PYTHON, "code/run.py"], ["sh", "-c", f"PYTHONPATH=lib {PYTHON} code/run.py"]]
)
def test_a_command_may_set_its_own_pythonpath(record, tracer, command):
    put(record, "lib/helper.py")
    script(record, "code/run.py", "import helper; save(n=1)")
    holdsup("exec", "--kind", "probe", "--result", "out.json", "--", *command)
    assert inputs_of(holdsup_json("show", "kind:probe")) == {"code/run.py", "lib/helper.py"}


@pytest.mark.parametrize(
    "code",
    [
        "import pyarrow.parquet as pq; pq.read_table('data/a.parquet')",
        "import pyarrow.parquet as pq; name = 'a'; pq.read_table(f'data/{name}.parquet')",
        "import scipy.io; scipy.io.mmread('data/a.mtx')",
    ],
)
def test_data_outside_the_scripts_folder_that_is_read_natively(record, tracer, code):
    put(record, "data/a.mtx", "%%MatrixMarket matrix array real general\n1 1\n1\n")
    pd.DataFrame({"a": [1]}).to_parquet("data/a.parquet")
    put(record, "elsewhere/unread.csv")
    script(record, "code/run.py", f"{code}; save(n=1)")
    inputs = inputs_of(execute("code/run.py"))
    assert ("data/a.mtx" if "mtx" in code else "data/a.parquet") in inputs
    assert "elsewhere/unread.csv" not in inputs


@posix
@pytest.mark.parametrize("name", ["a.json", "a*.json"])
def test_another_runs_result_that_a_program_reads(record, tracer, name):
    script(record, "make.py", "import os; open('make.log', 'w').write(os.urandom(8).hex()); save('a.json', n=1)")
    parent = execute("make.py", result="a.json", kind="make")
    put(record, "copy.sh", f"cat {name} > out.json")
    holdsup("exec", "--kind", "probe", "--result", "out.json", "sh", "copy.sh")
    child = holdsup_json("show", "kind:probe")
    assert child["provenance"]["parents"][0]["id"] == parent["id"]
    assert "make.log" not in inputs_of(child)


def test_declared_inputs_add_to_those_that_are_found(record, tracer):
    put(record, "protocol.md")
    script(record, "run.py", "save(n=1)")
    assert inputs_of(execute("run.py", options=["--input", "protocol.md"])) == {"run.py", "protocol.md"}


def test_a_virtual_environment_in_the_record_is_no_input_and_its_own_sitecustomize_runs(record, tracer, monkeypatch):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", "env"], check=True)
    (site,) = record.root.glob("env/**/site-packages")
    (site / "mine.py").write_text("")
    (site / "my_package-1.5.dist-info").mkdir()
    (site / "my_package-1.5.dist-info/top_level.txt").write_text("mine\n")
    put(record, "path/sitecustomize.py", "import builtins; builtins.N = 7")
    monkeypatch.setenv("PYTHONPATH", str(record.root / "path"))
    script(record, "run.py", "import mine; save(n=N)")
    python = "env/Scripts/python.exe" if os.name == "nt" else "env/bin/python"
    holdsup("exec", "--kind", "probe", "--result", "out.json", python, "run.py")
    entry = holdsup_json("show", "kind:probe")
    assert value_of(entry, "n") == 7
    assert inputs_of(entry) == {"run.py", "path/sitecustomize.py"}
    assert entry["provenance"]["libraries"]["my-package"] == "1.5"
    assert entry["provenance"]["interpreter"] == python


@pytest.mark.parametrize(
    "writing",
    [
        "open('made.parquet', 'w').write('1')",
        "import pandas as pd; pd.DataFrame({'a': [1]}).to_parquet('made.parquet')",
    ],
)
def test_a_file_that_another_run_wrote_makes_that_run_a_parent(record, tracer, writing):
    script(record, "first/make.py", f"{writing}; save('make.json', n=1)")
    script(record, "second/use.py", "open('made.parquet'); save(n=2)")
    parent = execute("first/make.py", result="make.json", kind="make")
    child = execute("second/use.py")
    assert [stored["id"] for stored in child["provenance"]["parents"]] == [parent["id"]]
    script(record, "first/make.py", "# a change")
    assert record.show(child["id"])["why"] == f"input first/make.py has changed (through {parent['id']})"


def test_reading_a_stored_entry_makes_it_a_parent(record, tracer):
    parent = record.add_evidence("count", {"n": 1})
    script(record, "run.py", f"open('record/evidence.d/{parent.id}/evidence.json'); save(n=2)")
    child = execute("run.py")
    assert inputs_of(child) == {"run.py"}
    record.retract(parent.id, "wrong")
    assert state_of(child) == "stale"


def test_the_placeholder_of_an_editable_install_is_no_input(record, tracer):
    code = """
        import importlib.metadata
        sys.path.append("__editable__.mine-1.0.finder.__path_hook__")
        save(n=len(list(importlib.metadata.distributions())))
    """
    script(record, "run.py", code)
    assert inputs_of(execute("run.py")) == {"run.py"}
