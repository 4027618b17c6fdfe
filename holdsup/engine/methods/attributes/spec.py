"""The options and metrics of `probe` and `additivity`."""

from dataclasses import dataclass

from holdsup.engine.corpora.spec import CorpusConfig
from holdsup.engine.models.spec import ModelConfig
from holdsup.engine.spec import Method, option
from holdsup.errors import HoldsupError
from holdsup.results import Result


@dataclass(frozen=True)
class ProbeConfig(ModelConfig):
    """The options of `probe`."""

    counts: Result | None = option(
        "A count entry, to relate each probe to its attribute's count.", None, parent="count"
    )
    seed: int = option("Seeds the folds, the shuffled labels and the untrained model.", 0, minimum=0)

    def validate(self) -> None:
        """Refuse more than one revision."""
        if len(self.revision) > 1:
            raise HoldsupError("probe reads one checkpoint", "Give one --revision; a training run gives its last.")


PROBE = Method(
    name="probe",
    kind="probe",
    version=3,
    config=ProbeConfig,
    implementation="holdsup.engine.methods.attributes.probe:run_probe",
    summary="Test whether a model's hidden states encode each attribute of a subject linearly.",
    example="""holdsup init probes
         holdsup -C probes pretrain --exposures 30,100 --objects 2 --checkpoints 1
         holdsup -C probes probe --model kind:training --relations kind:training""",
    real_example="holdsup probe --model EleutherAI/pythia-160m --relations relations/ --counts ev-81c0d4e6aa",
    headline=("auc", "auc_untrained", "r_count", "r_correlation_partial"),
    metrics={
        "attributes": "Attributes probed: objects that at least 10 subjects have, and 10 do not.",
        "auc": "Mean AUC on held-out subjects, with the layer chosen inside the training folds.",
        "auc_shuffled": "Control: the same with shuffled labels.",
        "auc_untrained": "Control: the same on an untrained model of the same shape.",
        "auc_gain": "auc less auc_untrained.",
        "r_count": "Pearson's r of AUC with ln of the attribute's count, the sum of its facts' pair counts.",
        "r_correlation": "r of AUC with the attribute's greatest correlation with an attribute of another relation.",
        "r_correlation_partial": "r_correlation controlling for ln count.",
    },
)


@dataclass(frozen=True)
class AdditivityConfig(CorpusConfig):
    """The options of `additivity`."""

    families: str | None = option(
        "A CSV with the columns family, first and second.",
        None,
        list_files="holdsup.engine.methods.attributes.families:family_inputs",
        ordered=False,
    )
    window: int = option("Words on each side that count as context.", 5, minimum=1, maximum=100)
    contexts: int = option("How many of the commonest words are contexts.", 2000, minimum=10, maximum=20_000)
    smoothing: float = option("What is added to each cell.", 0.5, minimum=1e-6)
    seed: int = option("Seeds the halves of the corpus and the matched pairs.", 0, minimum=0)

    def validate(self) -> None:
        """Require a corpus and a file of families."""
        if not self.corpus or not self.families:
            raise HoldsupError(
                "additivity needs a corpus and --families", "Try: holdsup additivity text/ --families f.csv"
            )


ADDITIVITY = Method(
    name="additivity",
    kind="additivity",
    version=4,
    config=AdditivityConfig,
    implementation="holdsup.engine.methods.attributes.additivity:run_additivity",
    summary="Test whether word pairs such as king and queen differ alike in their contexts (additive PMI).",
    example="holdsup additivity corpus.jsonl.gz --families families.csv  # on English text of your own",
    headline=("unexplained", "floor", "control", "excess"),
    metrics={
        "words": "Words in the corpus.",
        "families": "Families with at least 4 pairs whose words each occur 10 times.",
        "unexplained": "Share of the variance of a pair's PMI difference that the other pairs' mean leaves.",
        "floor": "What sampling noise alone would leave unexplained.",
        "control": "The same share for frequency-matched pairs from outside the family.",
        "excess": "unexplained less floor: 0 if PMI is additive.",
        "gain": "control less unexplained: 0 if a family has nothing in common.",
    },
)
