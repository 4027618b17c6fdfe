"""Editing the subjects of one relation toward their targets, at any layer and rank, and with the controls."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from holdsup.engine.methods.lre.answers import Causality, EditScorer, read_top_tokens
from holdsup.engine.methods.lre.choosing import Trials
from holdsup.engine.methods.lre.fit import Lre, layer_index
from holdsup.engine.methods.lre.plan import SweepPlan
from holdsup.engine.models.continuations import StateEdit
from holdsup.engine.models.reading import PromptRuns, run_edits

# A random edit has the norm of the map's. A swap replaces s by the target's own.
CONTROLS = ("no_edit", "random_edit", "swap")


class Edits(NamedTuple):
    """Picks some edits out of an array [facts, slots]."""

    facts: np.ndarray
    slots: np.ndarray


# Given a layer's place in the grid and some edits, returns what to add to their s: [edits, variants, width].
# Deltas are made for one batch at a time, since all of them would not fit in memory.
DeltaFunction = Callable[[int, Edits], Tensor]


class ChosenEdits(NamedTuple):
    """Holds what came of each edit at its own layer and rank, and of the edits that it is compared with."""

    success: Causality  # [facts, slots]
    edited_tokens: np.ndarray  # [facts, slots]
    controls: Causality  # [facts, slots, controls], in the order of CONTROLS


class _EditedBatch(NamedTuple):
    """Holds the final states of some facts after their edits at one layer."""

    edits: Edits
    layer_place: int
    z: Tensor  # [edits, variants, width]


class Editor:
    """Runs a relation's edits, and remembers the outcome of each at every setting where it was tried."""

    def __init__(
        self,
        runs: PromptRuns,
        plan: SweepPlan,
        lres: Sequence[Lre],
        ranks: Sequence[int],
        scorer: EditScorer,
        noise_seeds: np.ndarray,
    ) -> None:
        """Take the facts' prompts as they were run, with s at each map's layer, and a seed for each random edit."""
        self._model = runs.model
        self._runs = runs
        self._targets = plan.targets
        self._lres = lres
        self._ranks = np.array(ranks)
        self._scorer = scorer
        self._noise_seeds = noise_seeds
        shape = (*plan.targets.shape, len(lres), len(ranks))
        self.trials = Trials(*(np.full(shape, np.nan) for _ in Trials._fields))

    def try_edits(self, among: np.ndarray, settings: np.ndarray) -> Trials:
        """Try the edits marked in [facts, slots] at the settings marked in [layers, ranks]. Return all trials."""

        def make_deltas(layer_place: int, edits: Edits) -> Tensor:
            return self._map_deltas(layer_place, edits, self._ranks[settings[layer_place]].tolist())

        for edits, layer_place, z in self._edit(among, np.flatnonzero(settings.any(1)).tolist(), make_deltas):
            self._remember(edits, layer_place, np.flatnonzero(settings[layer_place])[None], z)
        return self.trials

    def edit_as_chosen(self, among: np.ndarray, layer_places: np.ndarray, rank_places: np.ndarray) -> ChosenEdits:
        """Run the marked edits and their controls, each at its own layer and rank. All three are [facts, slots]."""
        shape = (*among.shape, len(CONTROLS))
        controls = Causality(soft=np.zeros(shape, bool), hard=np.zeros(shape, bool))
        edited_tokens = np.zeros(among.shape, int)
        make_deltas = partial(self._deltas_with_controls, rank_places=rank_places)
        for layer_place in np.unique(layer_places[among]).tolist():
            for edits, _, z in self._edit(among & (layer_places == layer_place), [layer_place], make_deltas):
                map_z, random_z, swap_z = z.unbind(1)
                self._remember(edits, layer_place, rank_places[edits][:, None], map_z[:, None])
                edited_tokens[edits] = read_top_tokens(self._model, map_z)
                control_z = torch.stack([self._runs.z[edits.facts], random_z, swap_z], 1)
                controls.soft[edits], controls.hard[edits] = self._score(edits, control_z)

        chosen = (*np.indices(among.shape), layer_places, rank_places)
        success = Causality(self.trials.soft[chosen] == 1, self.trials.hard[chosen] == 1)
        return ChosenEdits(success, edited_tokens, controls)

    def state_edit(self, fact: int, slot: int, layer_places: np.ndarray, rank_places: np.ndarray) -> StateEdit:
        """Return one edit at its own layer and rank, given those of every edit [facts, slots]."""
        layer_place = layer_places[fact, slot]
        rank = int(self._ranks[rank_places[fact, slot]])
        deltas = self._map_deltas(layer_place, Edits(np.array([fact]), np.array([slot])), [rank])
        return StateEdit(layer_index(self._model, self._lres[layer_place].layer), deltas[0, 0])

    def _edit(self, among: np.ndarray, layer_places: list[int], make_deltas: DeltaFunction) -> Iterator[_EditedBatch]:
        """Run the marked edits, a batch at a time, at each of the layers in turn."""
        for tails in self._runs.batches_with(np.flatnonzero(among.any(1)).tolist()):
            rows, slots = np.nonzero(among[tails.prompt_indices])
            edits = Edits(np.array(tails.prompt_indices)[rows], slots)
            for layer_place in layer_places:
                layer = layer_index(self._model, self._lres[layer_place].layer)
                z = run_edits(self._model, tails, layer, make_deltas(layer_place, edits), rows.tolist())
                yield _EditedBatch(edits, layer_place, z)

    def _map_deltas(self, layer_place: int, edits: Edits, ranks: list[int]) -> Tensor:
        """Return the changes [edits, ranks, width] by which a layer's map would turn each z into its target's."""
        z = self._runs.z
        return self._lres[layer_place].deltas(z[self._targets[edits]] - z[edits.facts], ranks)

    def _deltas_with_controls(self, layer_place: int, edits: Edits, rank_places: np.ndarray) -> Tensor:
        """Return [edits, 3, width]: the map's edit at its own rank, a random edit of the same norm, and the swap."""
        s = self._runs.s[layer_place]
        used_places, place_among_used = np.unique(rank_places[edits], return_inverse=True)
        by_rank = self._map_deltas(layer_place, edits, self._ranks[used_places].tolist())
        map_edit = by_rank[np.arange(len(by_rank)), place_among_used]
        noise = [np.random.default_rng(seed).standard_normal(self._model.width) for seed in self._noise_seeds[edits]]
        direction = torch.nn.functional.normalize(torch.tensor(np.array(noise)).to(s), dim=-1)
        random_edit = direction * map_edit.norm(dim=-1, keepdim=True)
        swap = s[self._targets[edits]] - s[edits.facts]
        return torch.stack([map_edit, random_edit, swap], 1)

    def _score(self, edits: Edits, z: Tensor) -> Causality:
        return self._scorer.score(z, edits.facts, self._targets[edits])

    def _remember(self, edits: Edits, layer_place: int, rank_places: np.ndarray, z: Tensor) -> None:
        """Score z [edits, variants, width], whose variants are the ranks at `rank_places`, and add it to the trials."""
        cells = (edits.facts[:, None], edits.slots[:, None], layer_place, rank_places)
        self.trials.soft[cells], self.trials.hard[cells] = self._score(edits, z)
        self.trials.closeness[cells] = self._scorer.closeness(z, self._targets[edits])
