"""Fitting beside linear-relational, and the sweep beside the reference's way: a Jacobian a layer, a prompt an edit."""

import json
import resource
import subprocess
from pathlib import Path

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import row, timed
from holdsup.engine import LreConfig, Model, fit_lre, load_model, load_relations
from holdsup.engine.methods.lre.sweep import rank_grid, sweep
from holdsup.engine.models.prompts import Prompter
from tests.plain_lre import Plain

FILES = ("country_capital_city.json", "landmark_in_country.json")  # a short template and a long one
CONFIG = LreConfig("-", ("-",), max_facts=100)


def peer_seconds(args, relations, layers):
    """For each relation, one example's fit at each of the layers."""
    prompts = []
    for relation in relations:
        (subject, answer), shown = relation.facts[0], relation.facts[1:6]
        text = "".join(f"{relation.template.format(s)} {o}\n" for s, o in shown) + relation.template.format(subject)
        prompts.append([f"<|endoftext|>{text}", answer.split()[0], subject])
    asked = json.dumps({"model": args.model, "random_gptj": args.random_gptj, "prompts": prompts, "layers": layers})
    script = Path(__file__).parent / "peers/linear_relational_fit.py"
    return json.loads(
        subprocess.run([args.peer_python, script], input=asked, text=True, stdout=subprocess.PIPE, check=True).stdout
    )


def run(args, folder):
    relations = load_relations(*(args.relations / name for name in FILES))
    shape = transformers.GPTJConfig() if args.random_gptj else transformers.AutoConfig.from_pretrained(args.model)
    blocks = shape.num_hidden_layers - 1
    peers = peer_seconds(args, relations, [0, blocks // 2, blocks - 1])
    if args.random_gptj:
        with torch.device("cuda"):
            model = Model(
                transformers.GPTJForCausalLM(shape),
                transformers.AutoTokenizer.from_pretrained(args.model),
                "GPT-J's shape",
            )
    else:
        model = load_model(args.model)
    square = torch.randn(*[8192 if model.device.type == "cuda" else 2048] * 2, device=model.device)
    peak = 2 * len(square) ** 3 / timed(lambda square=square: (square @ square)[0, 0].item(), 9)[0]
    del square
    print(f"{model.name} on {model.device}; matrix products peak at {peak / 1e9:,.0f} GFLOP/s")
    for relation, (first, middle, last) in zip(relations, peers, strict=True):
        compare(model, relation, middle, (first + 4 * middle + last) / 6 * blocks, peak)
    used = (
        torch.cuda.max_memory_allocated()
        if model.device.type == "cuda"
        else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    )
    print(f"peak memory {used / 1e9:.2f} GB")


def compare(model, relation, peer_one, peer_all, peak):
    examples, blocks = relation.facts[:6], len(model.blocks) - 1
    tail = len(Prompter(model, relation).prompts([], [examples[0].subject])[0].tail)
    print(f"'{relation.template}': {tail} tokens from the subject on")
    row("  linear-relational, an example, middle layer", peer_one)
    row("  linear-relational, an example, all layers (from 3)", peer_all)
    fit_lre(model, relation, examples[:1], [blocks - 1])  # warm up
    row(
        "  fit, an example, middle layer",
        timed(lambda: fit_lre(model, relation, examples, [blocks // 2]))[0] / 6,
        peer_one,
    )
    seconds = timed(lambda: fit_lre(model, relation, examples, range(blocks)))[0] / 6
    with FlopCounterMode(display=False) as counter:
        weight = fit_lre(model, relation, examples[:1], range(blocks))[0].weight
    row("  fit, an example, all layers", seconds, peer_all, f"{counter.get_total_flops() / seconds / peak:.0%} of peak")

    seconds, done = timed(lambda: sweep(model, relation, CONFIG))
    plain, tables = Plain(model, relation), done.tables
    prompts = [plain.prompt(examples[1:], subject) for subject in tables["facts"].subject[:12]]
    with torch.no_grad():
        whole = timed(lambda: [plain.run(prompt, 0, weight[0])[2].argmax().item() for prompt in prompts])[0] / len(
            prompts
        )
    svd = timed(lambda: torch.linalg.svd(weight)[1][0].item())[0]
    edits = len(tables["edits"]) * len(rank_grid(model, CONFIG)) * len(model.layers)
    baseline = (
        CONFIG.examples * peer_all * (blocks + 2) / blocks
        + (edits + 5 * len(tables["facts"])) * whole
        + svd * len(model.layers)
    )
    row(f"  the reference's way, {edits:,} edits (from 12)", baseline)
    row("  the whole sweep", seconds, baseline)
