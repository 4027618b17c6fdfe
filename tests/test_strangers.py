"""A record from someone else: what lies in its folder is never run, obeyed or written through."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import tiny
from click.testing import CliRunner
from support import holdsup, write

from holdsup.cli import main
from holdsup.engine import load_model
from holdsup.errors import HoldsupError

ARMS = "intervene --exposures 2,2 --doses 1,2 --seeds 2 --subjects 12 --layers 1 --width 16 --device cpu"


def test_modules_programs_and_settings_in_the_folder_are_passed_over(record, tmp_path):
    mark = tmp_path / "it ran"
    for name in ("joblib", "random", "multiprocessing", "numpy", "plugin"):
        (record.root / f"{name}.py").write_text(f"open({str(mark)!r}, 'w')")
    for name in ("git", "latex"):
        (record.root / name).write_text(f"#!/bin/sh\ntouch '{mark}'\n")
        (record.root / name).chmod(0o755)
    (record.root / "matplotlibrc").write_text("text.usetex: True\nbackend: module://plugin\n")
    environment = os.environ | {"PATH": "." + os.pathsep + os.environ["PATH"], "OMP_NUM_THREADS": "2"}
    environment.pop("PYTHONSAFEPATH", None)
    # A script elsewhere, as the installed command is; `python -m` itself would import from the working folder.
    (tmp_path / "command.py").write_text("from holdsup.cli import main\nif __name__ == '__main__': main()")
    command = [sys.executable, tmp_path / "command.py", *ARMS.split()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not mark.exists()


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_items_behind_a_linked_folder_are_not_read(record, tmp_path):
    folder = write(record, "LIT-001", body="A secret.").parent
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    assert "outside the record" in holdsup("lint", code=1)
    assert "secret" not in holdsup("show", "LIT-001")


def test_settings_for_numba_are_refused(record):
    (record.root / ".numba_config.yaml").write_text("cache_dir: pickles\n")
    assert ".numba_config.yaml: numba would obey" in holdsup("count", "a.txt", "--terms", "a.txt", code=2)
    assert holdsup("lint") == "No problems.\n"


@pytest.mark.parametrize(
    ("file", "settings", "message"),
    [
        ("config.json", {"attn_implementation": "someone/kernel"}, None),
        ("config.json", {"auto_map": {"AutoModelForCausalLM": "own.Model", "AutoConfig": "own.Config"}}, None),
        ("config.json", {"transformers_weights": "other.safetensors"}, "transformers_weights"),
        ("config.json", {"quantization_config": {"quant_method": "gptq"}}, "quantization_config"),
        ("adapter_config.json", {"base_model_name_or_path": "someone/model"}, "an adapter"),
    ],
)
def test_a_model_folder_names_no_code_and_no_other_weights(tmp_path, file, settings, message):
    path = tiny.save(tmp_path) / file
    path.write_text(json.dumps((json.loads(path.read_text("utf-8")) if path.exists() else {}) | settings))
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    if message:
        with pytest.raises(HoldsupError, match=message):
            load_model(tmp_path)
    else:
        assert type(load_model(tmp_path).module).__name__ == "GPTNeoXForCausalLM"


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
@pytest.mark.parametrize(
    "link", [".holdsup", ".holdsup/work", "site", "record/notes.d", "record/evidence.d", "record/evidence.d/log"]
)
def test_no_command_writes_through_a_link(record, tmp_path, link):
    (outside := tmp_path / "outside").mkdir()
    write(record, "THEORY-001")
    (record.root / "a.json").write_text('{"a": 1}')
    (record.root / "a.txt").write_text("word")
    shutil.rmtree(path := record.root / link, ignore_errors=True)
    path.parent.mkdir(exist_ok=True)
    path.symlink_to(outside)
    refused = 0
    for words in ("new note A", "import a.json --kind a --attach THEORY-001", "count a.txt --terms a.txt", "render"):
        result = CliRunner().invoke(main, words.split(), catch_exceptions=False)
        assert result.exit_code == 0 or "link" in result.stderr
        refused += result.exit_code == 2
    assert refused
    assert not any(outside.iterdir())
