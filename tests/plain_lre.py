"""The LRE done slowly and plainly: whole prompts through the model's own forward, no cache, autograd."""

from typing import NamedTuple

import torch


class PlainPrompt(NamedTuple):
    """Holds a prompt's tokens, and the position of its subject's last token."""

    ids: list[int]
    subject_position: int


class PlainRun(NamedTuple):
    """Holds what one pass over a prompt gave."""

    s: torch.Tensor  # before any edit
    z: torch.Tensor
    logits: torch.Tensor  # at the last token


class PlainCausality(NamedTuple):
    """Says whether an edit succeeded, as 1.0 or 0.0."""

    soft: float
    hard: float


class PlainLre:
    """Fits and edits for one relation on one model, a prompt at a time."""

    def __init__(self, model, relation):
        self.model = model
        self.relation = relation
        self.tokenizer = model.tokenizer

    def prompt(self, demonstrations, subject):
        """Return the prompt that asks about the subject after these demonstrations."""
        before, after = self.relation.template.split("{}")
        lines = [f"{before}{fact.subject}{after} {fact.object}\n" for fact in demonstrations]
        through_subject = "".join(lines) + before + subject
        encoded = self.tokenizer(through_subject + after, add_special_tokens=False, return_offsets_mapping=True)
        subject_end = len(through_subject)
        covering_end = [i for i, (start, end) in enumerate(encoded.offset_mapping) if start < subject_end <= end]
        return PlainPrompt([self.model.bos, *encoded.input_ids], covering_end[-1] + 1)

    def first_token(self, fact):
        """Return the object's first token other than a bare space, as it follows the query."""
        query = self.relation.template.replace("{}", fact.subject)
        query_ids = self.tokenizer(query, add_special_tokens=False).input_ids
        statement_ids = self.tokenizer(f"{query} {fact.object}", add_special_tokens=False).input_ids
        object_ids = statement_ids[len(query_ids) :]
        return next(token for token in object_ids if self.tokenizer.decode([token]).strip())

    def run(self, prompt, layer="emb", delta=None):
        """Run a prompt, adding `delta` to the subject's state at `layer` if it is given."""
        s = None
        z = None

        def read_and_edit_s(block, args):
            nonlocal s
            hidden, *other_args = args
            s = hidden[0, prompt.subject_position].detach()
            if delta is None:
                return None
            hidden = hidden.clone()
            hidden[0, prompt.subject_position] += delta
            return (hidden, *other_args)

        def read_z(block, args, output):
            nonlocal z
            z = output[0, -1]

        next_block = 0 if layer == "emb" else int(layer) + 1
        hooks = [
            self.model.blocks[next_block].register_forward_pre_hook(read_and_edit_s),
            self.model.blocks[-1].register_forward_hook(read_z),
        ]
        ids = torch.tensor([prompt.ids], device=self.model.device)
        logits = self.model.module(ids, use_cache=False).logits[0, -1]
        for hook in hooks:
            hook.remove()
        return PlainRun(s, z, logits)

    def fit(self, examples, layer, shots=5, rows=None):
        """Return W and b, or only the given rows of them, with one backward pass for each row and example."""
        model = self.model
        if rows is None:
            rows = list(range(model.width))
        weights = []
        biases = []
        for number, example in enumerate(examples):
            other_examples = [*examples[:number], *examples[number + 1 :]]
            delta = torch.zeros(model.width, dtype=model.dtype, device=model.device, requires_grad=True)
            run = self.run(self.prompt(other_examples[:shots], example.subject), layer, delta)
            jacobian = torch.stack([torch.autograd.grad(run.z[row], delta, retain_graph=True)[0] for row in rows])
            weights.append(jacobian)
            biases.append(run.z.detach()[rows] - jacobian @ run.s)
        return torch.stack(weights).mean(0), torch.stack(biases).mean(0)

    @staticmethod
    def inverse(weight, rank):
        """Return the pseudo-inverse of W at this rank, without the singular values that are only rounding."""
        u, sigma, vt = torch.linalg.svd(weight.double())
        rounding = sigma[0] * len(sigma) * torch.finfo(torch.float32).eps
        rank = min(rank, int((sigma > rounding).sum()))
        return (vt[:rank].T / sigma[:rank] @ u[:, :rank].T).to(weight)

    def edit(self, demonstrations, fact, target, layer, inverse):
        """Edit a fact toward its target with this inverse of W, and return whether that succeeds."""
        prompt = self.prompt(demonstrations, fact.subject)
        target_prompt = self.prompt(demonstrations, target.subject)
        change = self.run(target_prompt).z - self.run(prompt).z
        return self.causality(self.run(prompt, layer, inverse @ change).logits, fact, target)

    def causality(self, logits, fact, target):
        """Return whether these logits favour the target's object over the fact's own, and over every token."""
        own_token = self.first_token(fact)
        target_token = self.first_token(target)
        return PlainCausality(
            soft=float(logits[target_token] > logits[own_token]), hard=float(logits.argmax() == target_token)
        )

    def object_tokens(self, fact):
        """Return all the object's tokens from that first one on."""
        query = self.relation.template.replace("{}", fact.subject)
        query_ids = self.tokenizer(query, add_special_tokens=False).input_ids
        object_ids = self.tokenizer(f"{query} {fact.object}", add_special_tokens=False).input_ids[len(query_ids) :]
        return object_ids[object_ids.index(self.first_token(fact)) :]

    def greedy(self, prompt, count, layer="emb", delta=None):
        """Return the next tokens, each the likeliest, running the whole text again for each."""
        written = []
        for _ in range(count):
            longer = prompt._replace(ids=prompt.ids + written)
            written.append(int(self.run(longer, layer, delta).logits.argmax()))
        return written

    def token_logprobs(self, prompt, tokens, layer="emb", delta=None):
        """Return the log probability of each of the tokens, after the prompt and those before it."""
        runs = [self.run(prompt._replace(ids=prompt.ids + tokens[:n]), layer, delta) for n in range(len(tokens))]
        return [float(run.logits.log_softmax(-1)[token]) for run, token in zip(runs, tokens, strict=True)]
