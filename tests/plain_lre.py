"""The LRE done slowly and plainly: whole prompts through the model's own forward, no cache, autograd."""

import torch


class Plain:
    def __init__(self, model, relation):
        self.model, self.relation, self.tokenizer = model, relation, model.tokenizer

    def prompt(self, shown, subject):
        before, after = self.relation.template.split("{}")
        lead = "".join(f"{before}{s}{after} {o}\n" for s, o in shown) + before + subject
        encoded = self.tokenizer(lead + after, add_special_tokens=False, return_offsets_mapping=True)
        covering = [i for i, (start, end) in enumerate(encoded.offset_mapping) if start < len(lead) <= end]
        return [self.model.bos, *encoded.input_ids], covering[-1] + 1

    def first_token(self, fact):
        query = self.relation.template.replace("{}", fact.subject)
        short, long = (
            self.tokenizer(text, add_special_tokens=False).input_ids for text in (query, f"{query} {fact.object}")
        )
        return next(token for token in long[len(short) :] if self.tokenizer.decode([token]).strip())

    def run(self, prompt, layer="emb", delta=None):
        """s before the edit, z, and the logits."""
        (ids, at), seen = prompt, {}

        def edit(module, args):
            seen["s"] = args[0][0, at].detach()
            if delta is not None:
                hidden = args[0].clone()
                hidden[0, at] += delta
                return (hidden, *args[1:])

        hooks = [
            self.model.blocks[0 if layer == "emb" else int(layer) + 1].register_forward_pre_hook(edit),
            self.model.blocks[-1].register_forward_hook(lambda module, args, out: seen.update(z=out[0, -1])),
        ]
        logits = self.model.module(torch.tensor([ids], device=self.model.device), use_cache=False).logits[0, -1]
        for hook in hooks:
            hook.remove()
        return seen["s"], seen["z"], logits

    def jacobian(self, prompt, layer, rows=None):
        delta = torch.zeros(self.model.width, dtype=self.model.dtype, device=self.model.device, requires_grad=True)
        s, z, _ = self.run(prompt, layer, delta)
        rows = range(self.model.width) if rows is None else rows
        return (
            torch.stack([torch.autograd.grad(z[row], delta, retain_graph=True)[0] for row in rows]),
            s,
            z.detach()[list(rows)],
        )

    def fit(self, examples, layer, shots=5, rows=None):
        weights, biases = [], []
        for i, example in enumerate(examples):
            others = [*examples[:i], *examples[i + 1 :]][:shots]
            jacobian, s, z = self.jacobian(self.prompt(others, example.subject), layer, rows)
            weights.append(jacobian)
            biases.append(z - jacobian @ s)
        return torch.stack(weights).mean(0), torch.stack(biases).mean(0)

    @staticmethod
    def inverse(weight, rank):
        u, sigma, vt = torch.linalg.svd(weight.double())
        rank = min(rank, int((sigma > sigma[0] * len(sigma) * torch.finfo(torch.float32).eps).sum()))
        return (vt[:rank].T / sigma[:rank] @ u[:, :rank].T).to(weight)

    def edit(self, shown, fact, target, layer, inverse):
        """Whether the edit succeeds, softly and hard."""
        prompt = self.prompt(shown, fact.subject)
        change = self.run(self.prompt(shown, target.subject))[1] - self.run(prompt)[1]
        return self.judge(self.run(prompt, layer, inverse @ change)[2], fact, target)

    def judge(self, logits, fact, target):
        own, wanted = self.first_token(fact), self.first_token(target)
        return float(logits[wanted] > logits[own]), float(logits.argmax() == wanted)
