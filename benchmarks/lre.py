"""Fitting beside linear-relational, and the sweep beside the reference's way: a Jacobian a layer, a prompt an edit."""

import json
import resource
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch
import transformers

from benchmarks.sweep import count_operations
from benchmarks.timing import row, timed
from holdsup.engine import LreConfig, Model, fit_lre, load_model, load_relations
from holdsup.engine.methods.lre.grid import rank_grid
from holdsup.engine.methods.lre.plan import ACCURACY_DRAWS
from holdsup.engine.methods.lre.sweep import sweep
from holdsup.engine.models.products import multiply
from holdsup.engine.models.prompts import Prompter
from tests.plain_lre import PlainLre

RELATION_FILES = ("country_capital_city.json", "landmark_in_country.json")  # a short template and a long one
CONFIG = LreConfig("-", ("-",), max_facts=100)
EXAMPLES = 6  # a query and its demonstrations
TIMED_PROMPTS = 12  # from which the time of all the reference's edits is estimated


class PeerSeconds(NamedTuple):
    """Holds the time that linear-relational takes to fit one example."""

    middle_layer: float
    all_layers: float  # estimated from the first, middle and last


def run(args, folder):
    """Time the fit and the sweep of each relation, and print the peak memory."""
    relations = load_relations(*(args.relations / name for name in RELATION_FILES))
    shape = transformers.GPTJConfig() if args.random_gptj else transformers.AutoConfig.from_pretrained(args.model)
    peer_times = time_peer(args, relations, layer_count=shape.num_hidden_layers - 1)
    model = random_gptj(shape, tokenizer_name=args.model) if args.random_gptj else load_model(args.model)
    peak_flops = measure_peak_flops(model.device)
    print(f"{model.name} on {model.device}; matrix products peak at {peak_flops / 1e9:,.0f} GFLOP/s")
    for relation, peer in zip(relations, peer_times, strict=True):
        weight = compare_fit(model, relation, peer, peak_flops)
        compare_sweep(model, relation, peer, weight)
    print(f"peak memory {peak_memory_bytes(model.device) / 1e9:.2f} GB")


def time_peer(args, relations, layer_count):
    """Time linear-relational, in its own Python, on one example of each relation."""
    prompts = []
    for relation in relations:
        query, *demonstrations = relation.facts[:EXAMPLES]
        lines = [f"{relation.template.format(fact.subject)} {fact.object}\n" for fact in demonstrations]
        text = "<|endoftext|>" + "".join(lines) + relation.template.format(query.subject)
        prompts.append([text, query.object.split()[0], query.subject])
    layers = [0, layer_count // 2, layer_count - 1]
    request = json.dumps({"model": args.model, "random_gptj": args.random_gptj, "prompts": prompts, "layers": layers})
    script = Path(__file__).parent / "peers/linear_relational_fit.py"
    process = subprocess.run([args.peer_python, script], input=request, text=True, stdout=subprocess.PIPE, check=True)

    times = []
    for first, middle, last in json.loads(process.stdout):
        mean_over_layers = (first + 4 * middle + last) / 6  # Simpson's rule
        times.append(PeerSeconds(middle_layer=middle, all_layers=mean_over_layers * layer_count))
    return times


def random_gptj(shape, tokenizer_name):
    """Make a model of GPT-J's shape on the GPU, with random weights."""
    with torch.device("cuda"):
        module = transformers.GPTJForCausalLM(shape)
        return Model(module, transformers.AutoTokenizer.from_pretrained(tokenizer_name), "GPT-J's shape")


def measure_peak_flops(device):
    """Return the floating-point operations a second of a large matrix product."""
    size = 8192 if device.type == "cuda" else 2048
    square = torch.randn(size, size, device=device)
    seconds, _ = timed(lambda: multiply(square, square)[0, 0].item(), 9)
    return 2 * size**3 / seconds


def peak_memory_bytes(device):
    """Return the most memory that this process has used on the device."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def compare_fit(model, relation, peer, peak_flops):
    """Print the time to fit one example beside the peer's, and return a W that was fitted at layer 0."""
    examples = relation.facts[:EXAMPLES]
    layer_count = len(model.blocks) - 1
    (prompt,) = Prompter(model, relation).prompts([], [examples[0].subject])
    print(f"'{relation.template}': {len(prompt.tail)} tokens from the subject on")
    row("  linear-relational, an example, middle layer", peer.middle_layer)
    row("  linear-relational, an example, all layers (from 3)", peer.all_layers)

    fit_lre(model, relation, examples[:1], [layer_count - 1])  # warm up
    seconds, _ = timed(lambda: fit_lre(model, relation, examples, [layer_count // 2]))
    row("  fit, an example, middle layer", seconds / EXAMPLES, peer.middle_layer)

    seconds_each = timed(lambda: fit_lre(model, relation, examples, range(layer_count)))[0] / EXAMPLES
    with count_operations() as counter:
        weight = fit_lre(model, relation, examples[:1], range(layer_count))[0].weight
    share_of_peak = counter.get_total_flops() / seconds_each / peak_flops
    row("  fit, an example, all layers", seconds_each, peer.all_layers, f"{share_of_peak:.0%} of peak")
    return weight


def compare_sweep(model, relation, peer, weight):
    """Print the time of a whole sweep beside an estimate for the reference's way."""
    seconds, result = timed(lambda: sweep(model, relation, CONFIG))
    facts = result.tables["facts"]
    plain = PlainLre(model, relation)
    demonstrations = relation.facts[1:EXAMPLES]
    prompts = [plain.prompt(demonstrations, subject) for subject in facts.subject[:TIMED_PROMPTS]]
    any_delta = weight[0]
    with torch.no_grad():
        prompts_seconds, _ = timed(
            lambda: [plain.run(prompt, 0, any_delta).logits.argmax().item() for prompt in prompts]
        )
    svd_seconds, _ = timed(lambda: torch.linalg.svd(weight).S[0].item())

    peer_layer_count = len(model.blocks) - 1
    # The sweep also fits at the embedding: one more layer, and the dearest, at twice the mean cost.
    fit_seconds = CONFIG.examples * peer.all_layers * (peer_layer_count + 2) / peer_layer_count
    edit_count = len(result.tables["edits"]) * len(rank_grid(model, CONFIG)) * len(model.layers)
    prompt_count = edit_count + ACCURACY_DRAWS * len(facts)
    seconds_per_prompt = prompts_seconds / len(prompts)
    reference_seconds = fit_seconds + prompt_count * seconds_per_prompt + svd_seconds * len(model.layers)
    row(f"  the reference's way, {edit_count:,} edits (from {TIMED_PROMPTS})", reference_seconds)
    row("  the whole sweep", seconds, reference_seconds)
