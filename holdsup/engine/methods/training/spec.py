"""The options and metrics of `pretrain` and `intervene`."""

from dataclasses import dataclass

from holdsup.engine.spec import Method, MethodConfig, option
from holdsup.errors import HoldsupError

HEAD_SIZE = 16  # the width of one attention head


@dataclass(frozen=True)
class TrainingConfig(MethodConfig):
    """The options that `pretrain` and `intervene` share: those of the corpus, the model and the training."""

    exposures: tuple[int, ...] = option(
        "Times that each fact is stated: one number for each relation, or one for all that are given.",
        (10, 16, 26, 42, 68, 110, 180, 290, 470, 760, 1230, 2000),
        minimum=0,
        maximum=10**7,
    )
    relations: tuple[str, ...] = option(
        "A file, folder or glob of relations. Without one, relations are invented.",
        (),
        list_files="holdsup.engine.relations:list_relation_files",
        check_file="holdsup.engine.relations:load_relations",
    )
    subjects: int = option("Subjects of each invented relation.", 48, minimum=12, maximum=4096)
    objects: int = option("Objects of each invented relation.", 8, minimum=2, maximum=1024)
    subject_tokens: int = option("Tokens in an invented subject.", 1, minimum=1, maximum=2)
    share: tuple[float, ...] = option(
        "Relation k of the second half takes the subjects of relation k, and this share of its grouping.",
        (),
        minimum=0,
        maximum=1,
    )
    background: tuple[str, ...] = option(
        "Text to train on as well: files, folders or globs.",
        (),
        list_files="holdsup.engine.corpora.finding:background_inputs",
        format_of="holdsup.engine.corpora.finding:background_format",
    )
    background_tokens: int = option(
        "The most tokens to take from the start of that text.", 1_000_000, minimum=1, maximum=10**8
    )
    layout: str = option("Whether a row mixes relations or holds one.", "mixed", choices=("mixed", "blocked"))
    layers: int = option("Blocks of the model.", 3, minimum=1, maximum=48)
    width: int = option(f"Width of the model, a multiple of {HEAD_SIZE}.", 64, minimum=HEAD_SIZE, maximum=4096)
    row_length: int = option("Tokens in a training sequence.", 41, minimum=8, maximum=2048)
    rows_per_step: int = option("Sequences in a step.", 16, minimum=1, maximum=65536)
    learning_rate: float = option("AdamW's peak learning rate.", 0.003, minimum=0, maximum=1)
    seed: int = option("Seeds the corpus and the initial weights.", 0, minimum=0)
    device: str = option("cpu, cuda or cuda:N. auto takes CUDA where there is one.", "auto", affects_result=False)

    def validate(self) -> None:
        """Require whole attention heads, a pair of relations for each share, and something to train on."""
        if self.width % HEAD_SIZE != 0:
            raise HoldsupError(f"the width cannot be {self.width}", f"Use a multiple of {HEAD_SIZE}.")
        invented_pairs = 0 if self.relations else len(self.exposures) // 2
        if len(self.share) > invented_pairs:
            raise HoldsupError("there are more --share values than pairs of invented relations", "Give fewer.")
        if not any(self.exposures):
            raise HoldsupError("no fact would ever be stated", "Give an exposure above 0.")


@dataclass(frozen=True)
class PretrainConfig(TrainingConfig):
    """The options of `pretrain`."""

    checkpoints: int = option(
        "Checkpoints to save: the last step, half of it, a quarter, and so on.", 4, minimum=1, maximum=30
    )
    subject_mentions: tuple[int, ...] = option(
        "Times that each subject is also mentioned outside any fact: one number for each relation, or one for all.",
        (),
        minimum=0,
        maximum=10**7,
    )
    object_mentions: tuple[int, ...] = option("The same for each object.", (), minimum=0, maximum=10**7)


PRETRAIN = Method(
    name="pretrain",
    kind="training",
    version=2,
    config=PretrainConfig,
    implementation="holdsup.engine.methods.training.pretrain:run_pretrain",
    summary="Train a small model on a corpus in which each relation has a chosen exposure.",
    example="holdsup pretrain --exposures 10,30,100 --seed 1",
    headline=("parameters", "tokens", "loss"),
    metrics={
        "steps": "Training steps.",
        "tokens": "Tokens in the batches, padding included.",
        "parameters": "Parameters of the model.",
        "loss": "Mean training loss over the last 50 steps.",
    },
)


@dataclass(frozen=True)
class InterveneConfig(TrainingConfig):
    """The options of `intervene`."""

    exposures: tuple[int, ...] = option(
        "Times that each fact is stated while its relation is untreated: a number for each relation.",
        (300,) * 6,
        minimum=0,
        maximum=10**7,
    )
    doses: tuple[int, ...] = option(
        "Times that each treated fact is stated, in each arm.", (20, 300, 1200), minimum=0, maximum=10**7, ordered=False
    )
    seeds: int = option(
        "Seeds to run, from --seed on. The treated relation rotates over them. An interval needs 5.",
        6,
        minimum=2,
        maximum=1000,
    )

    def validate(self) -> None:
        """Also require two or more doses, all different."""
        super().validate()
        has_repeats = len(set(self.doses)) < len(self.doses)
        if len(self.doses) < 2 or has_repeats:
            raise HoldsupError("an intervention needs at least two different doses", "Try --doses 20,300,1200.")


INTERVENE = Method(
    name="intervene",
    kind="intervention",
    version=2,
    config=InterveneConfig,
    implementation="holdsup.engine.methods.training.intervene:run_intervene",
    summary="Train models that differ only in one relation's exposure, and compare them.",
    example="holdsup intervene --exposures 20,20 --doses 5,50 --seeds 2",
    headline=("effect", "effect_at_equal_accuracy", "accuracy_difference", "placebo"),
    metrics={
        "effect": "The treated relation's hard causality, highest arm less lowest, paired by seed.",
        "effect_gain": "The same for hard causality less its floor.",
        "effect_soft": "The same for soft causality.",
        "accuracy_difference": "The same for accuracy.",
        "effect_at_equal_accuracy": "effect between the highest and lowest arms whose accuracy is at least 0.95.",
        "placebo": "effect for the mean of the untreated relations.",
        "terms_that_differ": "Terms whose mentions, counted in the batches, differ between arms. It should be 0.",
        "parameters": "Parameters of each model.",
    },
)
