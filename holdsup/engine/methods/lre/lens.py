"""The attribute lens of Hernandez et al.: what a relation's map reads from each layer at each token of a text."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from holdsup.engine.models.generation import decode_in_context, run_whole_prompt
from holdsup.engine.models.model import Model
from holdsup.engine.models.prompts import text_prompt
from holdsup.errors import HoldsupError
from holdsup.files import StrPath, write_atomically

MAX_TOKENS_IN_PICTURE = 200
PICTURE_FORMATS = (".svg", ".png")
CELL_WIDTH = 0.8  # inches
CELL_HEIGHT = 0.26
MAX_CELL_CHARACTERS = 11
DARK_ABOVE = 0.6  # the probability from which a cell needs white letters


class TextStates(NamedTuple):
    """Holds a text's tokens, from BOS or the start of the chat on, and the model's states at each."""

    tokens: list[str]
    layers: list[str]  # "emb", "0", "1" and so on
    states: Tensor  # [layers, tokens, width]


def read_text_states(model: Model, text: str, chat: bool = False) -> TextStates:
    """Run a text, and return the output of the embedding and of every block at every token."""
    prompt = text_prompt(model, text, chat=chat)
    states = torch.cat(run_whole_prompt(model, prompt).states)
    return TextStates(
        tokens=[decode_in_context(model, [token]) for token in prompt.ids],
        layers=["emb", *map(str, range(len(model.blocks)))],
        states=model.require_finite(states).to(model.state_dtype),
    )


@dataclass(frozen=True)
class Lens:
    """Holds the likeliest first token of the object, as a map reads it from each state of a text."""

    relation: str
    table: pd.DataFrame  # a row for each state: position, token, layer, prediction, probability

    @classmethod
    def read(cls, model: Model, text: TextStates, relation: str, apply_map: Callable[[Tensor], Tensor]) -> "Lens":
        """Apply a map to every state of a text."""
        rows = []
        for position, token in enumerate(text.tokens):
            probabilities, top_tokens = model.logits(apply_map(text.states[:, position])).softmax(-1).max(-1)
            for layer, top_token, probability in zip(text.layers, top_tokens, probabilities, strict=True):
                rows.append((position, token, layer, decode_in_context(model, [int(top_token)]), float(probability)))
        return cls(relation, pd.DataFrame(rows, columns=["position", "token", "layer", "prediction", "probability"]))

    def grid(self, column: str = "prediction") -> pd.DataFrame:
        """Return one column of the table, with a row for each token and a column for each layer."""
        grid = self.table.pivot(index=["position", "token"], columns="layer", values=column)
        return grid[self.table.layer.unique()]

    def text_rows(self, max_layers: int) -> list[list[str]]:
        """Return a header, and a row for each token with cells such as "Paris 0.62", at evenly spaced layers."""
        layer_step = math.ceil(self.table.layer.nunique() / max_layers)
        predictions = self.grid("prediction").iloc[:, ::layer_step]
        probabilities = self.grid("probability").iloc[:, ::layer_step]
        cells = predictions.map(token_label) + probabilities.map(" {:.2f}".format)
        rows = [[token_label(token), *row] for (_, token), row in cells.iterrows()]
        return [["token", *cells.columns], *rows]

    def draw(self, path: StrPath) -> None:
        """Write the grid as an SVG or a PNG picture, in which a likelier prediction is darker."""
        from holdsup.engine.plots import canvas, render_png, render_svg

        suffix = Path(path).suffix.lower()
        if suffix not in PICTURE_FORMATS:
            raise HoldsupError("a lens is drawn as SVG or PNG", "End the name with .svg or .png.", path)
        predictions = self.grid("prediction")
        probabilities = self.grid("probability").to_numpy()
        token_count, layer_count = predictions.shape
        if token_count > MAX_TOKENS_IN_PICTURE:
            cause = f"a picture holds {MAX_TOKENS_IN_PICTURE} tokens, and the text has {token_count}"
            raise HoldsupError(cause, "Shorten the text, or read the table.")

        with canvas(2 + CELL_WIDTH * layer_count, 1.2 + CELL_HEIGHT * token_count) as (figure, (axes,)):
            cells = axes.pcolormesh(probabilities, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
            for row, row_predictions in enumerate(predictions.to_numpy()):
                for column, prediction in enumerate(row_predictions):
                    colour = "white" if probabilities[row, column] > DARK_ABOVE else "black"
                    label = token_label(prediction)[:MAX_CELL_CHARACTERS]
                    axes.text(column + 0.5, row + 0.5, label, ha="center", va="center", color=colour, fontsize=8)
            tokens = [token_label(token) for _, token in predictions.index]
            axes.set_xticks([column + 0.5 for column in range(layer_count)], predictions.columns)
            axes.set_yticks([row + 0.5 for row in range(token_count)], tokens)
            axes.set(title=self.relation, xlabel="layer", ylim=(token_count, 0))
            axes.grid(visible=False)
            figure.colorbar(cells, label="probability", fraction=0.03, pad=0.01)
            picture = render_svg(figure, self.relation).svg if suffix == ".svg" else render_png(figure)
        write_atomically(Path(path), picture)


def token_label(token: str) -> str:
    r"""Return a token without the spaces around it, or as ␣ if it is all spaces. A newline is written \n."""
    visible = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in token)
    return visible.strip() or "␣"
