"""Finds concepts with linear-relational, in an environment of its own. Reads a request on stdin, and prints JSON."""

import json
import sys
import time

import torch
import transformers
from linear_relational import CausalEditor, ConceptMatcher, Prompt, Trainer

asked = json.load(sys.stdin)
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_file=f"{asked['model']}/tokenizer.json",
    eos_token=asked["bos"],
    model_input_names=["input_ids", "attention_mask"],
)
model = transformers.AutoModelForCausalLM.from_pretrained(asked["model"], torch_dtype=torch.float32).eval()
trainer = Trainer(model, tokenizer)
layers = {"subject_layer": asked["layer"], "object_layer": asked["object_layer"]}
quietly = {"validate_prompts": False, "verbose": False}
examples = [Prompt(*prompt) for prompt in asked["examples"]]
facts = [Prompt(*prompt) for prompt in asked["facts"]]
model(torch.zeros(1, 8, dtype=torch.long))  # warm up

start = time.perf_counter()
inverse = trainer.train_lre("r", prompts=examples, **layers, **quietly).invert(asked["rank"])
concepts = trainer.train_relation_concepts_from_inv_lre(inverse, facts, name_concept_fn=lambda _, name: name, **quietly)
fit_seconds = time.perf_counter() - start

matcher = ConceptMatcher(model, tokenizer, concepts)
start = time.perf_counter()
matches = [matcher.query(text, subject).concept_results for text, subject, _, _ in asked["swaps"]]
match_seconds = time.perf_counter() - start

swap = CausalEditor(model, tokenizer, concepts).swap_subject_concepts_and_predict_greedy
settings = {"magnitude_multiplier": asked["strength"], "predict_num_tokens": asked["max_tokens"]}
start = time.perf_counter()
at_every_layer = [swap(*request, **settings) for request in asked["swaps"]]
swap_seconds = time.perf_counter() - start

found = {
    "vectors": {concept.object: concept.vector.tolist() for concept in concepts},
    "scores": [{name: result.score for name, result in match.items()} for match in matches],
    "at_every_layer": at_every_layer,
    "at_one_layer": [swap(*request, edit_single_layer=asked["layer"], **settings) for request in asked["swaps"]],
    "seconds": {"fit": fit_seconds, "match": match_seconds, "swap": swap_seconds},
}
print(json.dumps(found))
