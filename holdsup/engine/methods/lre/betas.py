"""Choosing beta for a layer's map by its faithfulness, and scoring facts with that choice."""

import numpy as np
import pandas as pd

from holdsup.engine.methods.lre.choosing import HeldOut
from holdsup.engine.methods.lre.grid import BETAS
from holdsup.engine.methods.lre.scoring import AnswerScores, RelationScorer


class BetaChooser:
    """Tries every beta on the sweep's sample of facts, once for each layer that it is asked about."""

    def __init__(self, scorer: RelationScorer) -> None:
        self._scorer = scorer
        self._facts = scorer.sample.beta_facts
        self._scores_by_layer_place: dict[int, AnswerScores] = {}  # each [sampled facts, betas]

    def choose(self, layer_place: int, held_out: HeldOut) -> float:
        """Return the most faithful beta on the sampled facts outside these folds. Ties go to the lowest."""
        if layer_place not in self._scores_by_layer_place:
            self._scores_by_layer_place[layer_place] = self._scorer.faithfulness(layer_place, self._facts, BETAS)
        is_kept = ~np.isin(self._scorer.plan.folds[self._facts], held_out)
        faithful_counts = self._scores_by_layer_place[layer_place].match[is_kept].sum(0)
        return float(BETAS[faithful_counts.argmax()])

    def table(self) -> pd.DataFrame:
        """Make a row for each beta at each layer that was chosen, with the mean faithfulness of the sampled facts."""
        rows = []
        for layer_place, scores in sorted(self._scores_by_layer_place.items()):
            layer = str(self._scorer.lres[layer_place].layer)
            for beta, faithfulness, logprob in zip(BETAS, scores.match.mean(0), scores.logprob.mean(0), strict=True):
                rows.append((layer, beta, faithfulness, logprob))
        return pd.DataFrame(rows, columns=["layer", "beta", "faithfulness", "faith_logprob"])
