"""The options and metrics of `holdsup lre`."""

from dataclasses import dataclass

from holdsup.engine.models.spec import ModelConfig
from holdsup.engine.spec import Method, option
from holdsup.errors import HoldsupError

# The meaning of each score. Each is a column of the tables `facts` and `relations`, and a metric.
SCORES = {
    "causality": "Share of edits after which the target's first token is likelier than the original's (soft).",
    "hard_causality": "Share of edits after which the target's first token is the top one.",
    "faithfulness": "Share of facts where the LRE's top token is the model's.",
    "faith_logprob": "The LRE's log probability of the object's first token.",
    "accuracy": "Share of facts where the model's top token is the object's first, over 5 draws of demonstrations.",
    "lm_logprob": "The model's log probability of the object's first token, over the same draws.",
    "whole_accuracy": "Share of facts where greedy decoding gives all the object's tokens, in the first draw.",
    "whole_hard_causality": "Share of edits after which greedy decoding gives all the target's tokens.",
    "causality_tuned": "Causality with layer and rank chosen on the scored facts, as in the papers.",
    "hard_causality_tuned": "Hard causality with layer and rank chosen on the scored facts.",
    "faithfulness_tuned": "Faithfulness with layer and beta chosen on the scored facts.",
    "faith_logprob_tuned": "The LRE's log probability with layer and beta chosen on the scored facts.",
    "causality_no_edit": "Floor: causality with no edit.",
    "hard_causality_no_edit": "Floor: hard causality with no edit.",
    "whole_hard_causality_no_edit": "Floor: whole hard causality with no edit.",
    "causality_random_edit": "Floor: causality with a random edit of equal norm.",
    "hard_causality_random_edit": "Floor: hard causality with a random edit of equal norm.",
    "faithfulness_beta_0": "Floor: faithfulness of the bias alone.",
    "faithfulness_constant": "Floor: faithfulness of always giving the model's commonest answer.",
    "accuracy_constant": "Floor: accuracy of always giving the commonest first token of an object.",
    "swap_causality": "Ceiling: hard causality with the subject's state replaced by the target's own.",
    "swap_soft_causality": "Ceiling: soft causality with the same replacement.",
}
# What each main score must beat. A relation's floor is the greater of these, and its gain is the score less the floor.
FLOORS = {
    "hard_causality": ["hard_causality_no_edit", "hard_causality_random_edit"],
    "causality": ["causality_no_edit", "causality_random_edit"],
    "faithfulness": ["faithfulness_beta_0", "faithfulness_constant"],
    "accuracy": ["accuracy_constant"],
}


@dataclass(frozen=True)
class LreConfig(ModelConfig):
    """Says which layers and ranks to sweep, and how to draw the facts and prompts."""

    layer: tuple[str, ...] = option("A layer to sweep: emb, or a block from 0. All, by default.", (), ordered=False)
    rank: tuple[int, ...] = option(
        "A rank to sweep. Powers of two and the width, by default.", (), minimum=0, ordered=False
    )
    examples: int = option("Facts that each map is fitted on.", 8, minimum=1, maximum=256)
    shots: int = option("Demonstrations in each prompt.", 5, minimum=0)
    max_facts: int | None = option("Score a seeded sample of at most this many facts a relation.", None, minimum=4)
    trials: int = option(
        "Times that the fit examples are drawn. A relation's own interval needs 3.", 1, minimum=1, maximum=100
    )
    protocol: str = option("Whose prompts and matching to use.", "merullo", choices=("merullo", "hernandez"))
    seed: int = option("Seeds the examples, folds and targets.", 0, minimum=0)
    save_maps: bool = option(
        "Keep each relation's tuned map, at the last checkpoint, as safetensors.",
        False,
        affects_result=False,
        keeps_outputs=True,
    )
    cluster: str | None = option("The address of a Dask scheduler to sweep on.", None, affects_result=False)
    whole_grid: bool = option("Try every layer and rank on every fact, and drop none early.", False)
    # It enters a key only when it is on, so keys from before there was such an option mean what they did.
    chat: bool = option("Put the prompts through the model's own chat template.", False, only_with="chat")

    def validate(self) -> None:
        """Refuse more demonstrations than there are fit examples to take them from."""
        if self.shots > self.examples and self.protocol == "merullo":
            cause = f"{self.shots} demonstrations cannot come from {self.examples} fit examples"
            raise HoldsupError(cause, "Lower --shots or raise --examples.")


LRE = Method(
    name="lre",
    kind="lre",
    version=3,
    config=LreConfig,
    implementation="holdsup.engine.methods.lre.run:run_lre",
    estimate="holdsup.engine.methods.lre.estimate:estimate_lre",
    summary="Fit and score linear relational embeddings of a language model.",
    example="holdsup lre --model kind:training --relations kind:training --layer 0 --rank 8",
    real_example="holdsup lre --model EleutherAI/pythia-160m --relations relations/ --attach THEORY-001",
    headline=(
        "hard_causality",
        "hard_causality_gain",
        "faithfulness",
        "faithfulness_gain",
        "accuracy",
        "swap_causality",
    ),
    metrics={
        "parameters": "Parameters of the model.",
        "relations": "Relations scored.",
        "facts": "Facts scored.",
        **SCORES,
        **{f"{score}_gain": f"{score} less the greatest of its floors." for score in FLOORS},
    },
)
