"""Finding and loading models, and what is said when that fails."""

import json
import os
import subprocess
import sys
import threading
import traceback
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import tiny
import torch
import transformers
from click.testing import CliRunner
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.overrides import TorchFunctionMode

from holdsup.cli import main
from holdsup.engine import LreConfig, ProbeConfig, load_model, run_lre, run_probe
from holdsup.engine.methods.lre import tasks
from holdsup.engine.models.checkpoints import find_checkpoints, find_tokenizer, require_on_hub
from holdsup.engine.models.loading import identify_weights
from holdsup.engine.models.model import as_float64
from holdsup.errors import HoldsupError

COMMIT = "a" * 40
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 500000\n"


def save_whole_and_sharded(folder):
    """Save one model in a single file, and another beside it in shards."""
    tiny.save(folder / "other", seed=1, max_shard_size="20KB")
    tiny.save(folder, seed=0)
    for path in (folder / "other").glob("model*"):
        path.rename(folder / path.name)
    return folder


def test_only_the_weights_that_are_loaded_are_hashed_and_counted(tmp_path):
    (checkpoint,) = find_checkpoints(str(save_whole_and_sharded(tmp_path)))
    assert [path.name for path in checkpoint.files if "model" in path.name] == ["model.safetensors"]
    model = load_model(tmp_path)
    assert identify_weights(checkpoint) == (model.fingerprint, model.module.num_parameters())

    (tmp_path / "model.safetensors").rename(tmp_path / "model-old.safetensors")
    other = load_model(tmp_path)
    assert identify_weights(checkpoint) == (other.fingerprint, other.module.num_parameters())
    assert other.fingerprint != model.fingerprint


def test_shards_that_are_not_there_are_named(tmp_path):
    (checkpoint,) = find_checkpoints(str(tiny.save(tmp_path, max_shard_size="20KB")))
    shard = checkpoint.weight_files[1]
    shard.write_text(POINTER)
    with pytest.raises(HoldsupError, match=f"{shard.name}: .*git lfs pull"):
        load_model(tmp_path)
    shard.unlink()
    with pytest.raises(HoldsupError, match=f"{shard.name}: this shard of the weights is missing"):
        load_model(tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../model.safetensors"}}')
    with pytest.raises(HoldsupError, match="not an index of shards"):
        load_model(tmp_path)


def test_a_later_stage_comes_last_and_claims_no_step(tmp_path):
    revisions = ["stage1-step900-tokens4B", "stage1-step928646-tokens3896B", "stage2-ingredient1-step900-tokens4B",
                 "stage2-ingredient1-step11931-tokens50B"]  # fmt: skip
    for seed, revision in enumerate(revisions):
        tiny.save(tmp_path / revision, seed=seed)
    relations = (str(tiny.save_relation(tmp_path / "r.json")),)
    result = run_lre(LreConfig(str(tmp_path), relations, tuple(revisions[::-1]), layer=("0",), examples=3, shots=1))
    assert result.facets["revision"] == revisions[-1]
    for name in ("checkpoints", "relations"):
        assert result.tables[name].revision.tolist() == revisions
        assert result.tables[name].step.fillna(-1).tolist() == [900, 928646, -1, -1]


class HubHandler(BaseHTTPRequestHandler):
    """Serves the server's folder as the model `lab/model`. Like the hub, it lists a gated model's files to anyone."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        files = {file.name: file.read_bytes() for file in self.server.folder.iterdir() if file.is_file()}
        if "/lab/model" not in path:
            self.reply(401, error="RepoNotFound")
        elif "/revision/" in path and not path.endswith("/main"):
            self.reply(404, error="RevisionNotFound")
        elif "/tree/" in path:
            tree = [{"type": "file", "path": name, "size": len(data), "oid": sha1(data).hexdigest()} for name, data in files.items()]  # fmt: skip
            self.reply(200, json.dumps(tree).encode())
        elif path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in files]
            self.reply(200, json.dumps({"id": "lab/model", "sha": COMMIT, "siblings": siblings}).encode())
        elif self.server.is_gated:
            self.reply(401, error="GatedRepo")
        else:
            self.reply(200, files[path.rpartition("/")[2]])

    do_HEAD = do_GET

    def reply(self, status, body=b"", error=""):
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": sha1(body).hexdigest(), "X-Repo-Commit": COMMIT}
        for name, value in (headers | {"X-Error-Code": error}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback, and an empty cache."""
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.folder = save_whole_and_sharded(tmp_path / "served")
        server.is_gated = False
        (server.folder / "merges.txt").write_text("")  # transformers does not need it
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_OFFLINE": False,
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def cached_weights(folder):
    return {path.name for path in folder.glob("cache/*/snapshots/*/*.safetensors")}


def test_only_the_weights_that_are_loaded_are_fetched(hub, tmp_path):
    assert load_model("lab/model").fingerprint == load_model(hub.folder).fingerprint
    assert cached_weights(tmp_path) == {"model.safetensors"}


def test_shards_are_fetched_by_their_index(hub, tmp_path):
    (hub.folder / "model.safetensors").unlink()
    assert load_model("lab/model").fingerprint == load_model(hub.folder).fingerprint
    assert len(cached_weights(tmp_path)) > 1


def test_the_hubs_refusals_are_explained(hub):
    hub.is_gated = True
    for find in (load_model, find_tokenizer, lambda name: require_on_hub(name, [])):
        with pytest.raises(HoldsupError, match=r"'lab/model' is a gated model.*hf auth login"):
            find("lab/model")
    with pytest.raises(HoldsupError, match=r"no such model.*private, log in"):
        load_model("lab/other")
    with pytest.raises(HoldsupError, match="has no revision 'step7'"):
        load_model("lab/model", "step7")


@pytest.mark.parametrize("obstacle", ["offline", "gated"])
def test_what_transformers_loads_from_the_cache_is_loaded(obstacle, hub, monkeypatch):
    needed = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    huggingface_hub.snapshot_download("lab/model", allow_patterns=needed)
    hub.is_gated = True
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", obstacle == "offline")
    theirs = transformers.AutoModelForCausalLM.from_pretrained("lab/model", local_files_only=True)
    assert load_model("lab/model").head.weight.equal(theirs.get_output_embeddings().weight)
    assert find_tokenizer("lab/model").is_file()
    require_on_hub("lab/model", [])


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (
            torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.\nSee the documentation"),
            "the GPU is",
        ),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), "the GPU is"),
        (RuntimeError("MPS backend out of memory (MPS allocated: 18.02 GB)"), "the GPU is"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 4 bytes"), "error:"),
    ],
)
@pytest.mark.parametrize("place", [(tasks, "sweep"), (transformers.AutoModelForCausalLM, "from_pretrained")])
def test_running_out_of_memory_is_one_line(error, expected, place, record, monkeypatch):
    def fail(*_, **__):
        raise error

    tiny.save(record.root / "m")
    tiny.save_relation(record.root / "r.json")
    monkeypatch.setattr(*place, fail)
    result = CliRunner().invoke(main, ["lre", "--model", "m", "--relations", "r.json"])
    assert result.exit_code == 2
    assert f"{expected} out of memory. Use --dtype bfloat16" in result.stderr.splitlines()[-1]


class Float64Finder(TorchFunctionMode):
    """Collects the lines that would make a float64 tensor on the model's device. Those that ask for the CPU do not."""

    def __init__(self):
        super().__init__()
        self.lines = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        inputs = [value for value in args if isinstance(value, torch.Tensor)]
        is_float64 = isinstance(result, torch.Tensor) and result.dtype == torch.float64
        is_new = is_float64 and all(tensor.dtype != torch.float64 for tensor in inputs)
        follows_a_device = inputs or "device" in (kwargs or {})
        if is_new and follows_a_device:
            self.lines.add(traceback.extract_stack(limit=2)[0].line)
        return result


def test_apples_gpu_is_asked_for_no_float64(tmp_path):
    with FakeTensorMode():
        assert as_float64(torch.empty(2, device="mps")).device.type == "cpu"
    model = str(tiny.save(tmp_path / "m"))
    facts = [tiny.Fact(f"land {number}", tiny.OBJECTS[number % 2]) for number in range(60)]
    relations = (str(tiny.save_relation(tmp_path / "r.json", tiny.Relation("r", "{} has", facts))),)
    with Float64Finder() as finder:
        run_lre(LreConfig(model, relations, layer=("0",), examples=3, shots=1, max_facts=8))
        run_probe(ProbeConfig(model, relations))
    assert {line for line in finder.lines if ".cpu().double()" not in line} == {"return tensor.double()"}


def test_idle_threads_sleep_unless_the_user_says_otherwise():
    script = (
        "import os, holdsup.engine, holdsup.environment as e\n"
        "print(os.environ['OMP_WAIT_POLICY'], e.user_environment().get('OMP_WAIT_POLICY'))"
    )
    plain = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    for given, expected in (({}, "PASSIVE None"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE ACTIVE")):
        assert subprocess.check_output([sys.executable, "-c", script], env=plain | given, text=True).strip() == expected
