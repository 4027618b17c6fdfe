"""Times linear-relational, in an environment of its own. Reads a request on stdin, and prints seconds by layer."""

import json
import sys
import time

import torch
import transformers
from linear_relational import Prompt
from linear_relational.lib.layer_matching import guess_hidden_layer_matcher
from linear_relational.training.train_lre import train_lre

asked = json.load(sys.stdin)
device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = transformers.AutoTokenizer.from_pretrained(asked["model"])
with torch.device(device):
    if asked["random_gptj"]:
        model = transformers.GPTJForCausalLM(transformers.GPTJConfig())
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(asked["model"])
model.eval()
matcher = guess_hidden_layer_matcher(model)


def fit(prompt, layer):
    start = time.perf_counter()
    train_lre(model, tokenizer, matcher, "r", layer, -1, [Prompt(*prompt)], "first_token").weight.sum().item()
    return time.perf_counter() - start


fit(asked["prompts"][0], asked["layers"][-1])  # warm up
print(json.dumps([[fit(prompt, layer) for layer in asked["layers"]] for prompt in asked["prompts"]]))
