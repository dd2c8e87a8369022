"""The local-structure network, and its training."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from tetherfold.learning.examples import Example, example_of, random_depth, thinned
from tetherfold.learning.fitting import DEVICE, export, mixed_precision, optimise, stream
from tetherfold.learning.held_out import HeldOut
from tetherfold.library.store import Library
from tetherfold.profiles.local_structure import (
    FREQUENCIES,
    GAPS,
    INPUTS,
    RESIDUE,
    LocalStructurePredictor,
    accuracy,
)
from tetherfold.protein.alphabets import (
    COLUMNS,
    LETTERS,
    THREE_STATES_OF_DSSP,
    UNOBSERVED,
    one_hot,
)

_WIDTH = 128
_BATCH_RESIDUES = 4096
_WHOLE_PROFILES = 0.7


class Encoder(nn.Module):
    """A window of seven residues, then bidirectional LSTMs; `2 × width` values a residue."""

    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.window = nn.Conv1d(inputs, width, 7, padding=3)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True, bidirectional=True)
        self.shortcut = nn.Linear(width, 2 * width)

    def forward(self, inputs: Tensor) -> Tensor:
        local = nn.functional.gelu(self.window(inputs.transpose(1, 2))).transpose(1, 2)
        local = nn.functional.layer_norm(local, (self.window.out_channels,))
        return self.lstm(local)[0] + self.shortcut(local)


def spread_profile(inputs: Tensor) -> Tensor:
    """The residue, and roots of its column's frequencies, in which rare amino acids still show."""
    return torch.cat([inputs[..., RESIDUE], 2 * inputs[..., FREQUENCIES].sqrt()], dim=-1)


class Letters(nn.Module):
    """From logits to each alphabet's probabilities, and the combined three-state prediction."""

    def __init__(self, observed: list[np.ndarray]) -> None:
        super().__init__()
        joint = sum(map(_three_state_counts, observed)) + np.ones((LETTERS, 3))
        self.register_buffer("to_three_states", torch.tensor(_combination(joint)).float())

    def forward(self, logits: Tensor) -> Tensor:
        letters = torch.cat([logits[..., columns].softmax(-1) for columns in COLUMNS.values()], -1)
        return torch.cat([letters, letters @ self.to_three_states], dim=-1)


def letter_loss(logits: Tensor, letters: Tensor) -> Tensor:
    """For a row of each per residue."""
    logits, letters = logits.float(), letters.long()
    losses = [
        cross_entropy(logits[:, columns], letters[:, k], ignore_index=UNOBSERVED, reduction="sum")
        for k, columns in enumerate(COLUMNS.values())
    ]
    return torch.stack(losses).mean() / len(letters)


class LocalStructureNetwork(nn.Module):
    def __init__(self, uses_gaps: bool, letters: Letters) -> None:
        super().__init__()
        self.gap_scale, self.letters = 5.0 * uses_gaps, letters
        self.encoder = Encoder(INPUTS, _WIDTH, layers=2)
        self.head = nn.Sequential(nn.Linear(2 * _WIDTH, 2 * _WIDTH), nn.GELU())
        self.last = nn.Linear(2 * _WIDTH, LETTERS)

    def logits(self, inputs: Tensor) -> Tensor:
        scaled = torch.cat([spread_profile(inputs), self.gap_scale * inputs[..., GAPS]], dim=-1)
        return self.last(self.head(self.encoder(scaled)))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.letters(self.logits(inputs))


def train_local_structure(
    library: Library, held_out: HeldOut, epochs: float, seed: int, path: Path
) -> dict[str, Any]:
    """Write the network, and return its accuracy on the held-out families."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    examples = {name: example_of(library, name) for name in library.sequences["chain"]}
    validation = [examples[name] for family in held_out.families for name in family]
    training = [example for name, example in examples.items() if name not in held_out.names]
    uses_gaps = any(np.ptp(inputs[1:-1, GAPS], axis=0).any() for inputs, _ in training)
    network = LocalStructureNetwork(uses_gaps, Letters([letters for _, letters in training]))

    def loss_of(batch: tuple[Tensor, Tensor]) -> Tensor:
        inputs, letters = (values.to(DEVICE) for values in batch)
        with mixed_precision():
            logits = network.logits(inputs)
        return letter_loss(logits.flatten(0, 1), letters.flatten(0, 1))

    residues = sum(len(inputs) for inputs, _ in training)
    steps = max(round(epochs * residues / _BATCH_RESIDUES), 1)
    optimise(network, loss_of, stream(partial(_batches, training), seed, 0.2), steps, rate=4e-3)
    export(network, {"inputs": torch.zeros(1, 30, INPUTS)}, path)

    predictor = LocalStructurePredictor(path)
    depths = {"whole profile": None, "five rows": 5, "one sequence": 1}
    return {
        "training_chains": len(training),
        "held_out_chains": len(validation),
        "uses_gaps": uses_gaps,
        "accuracy": {
            label: accuracy(predictor, [(thinned(x, rows, random), y) for x, y in validation])
            for label, rows in depths.items()
        },
    }


def _three_state_counts(letters: np.ndarray) -> np.ndarray:
    known = letters[letters[:, 0] != UNOBSERVED]
    return one_hot(known).T @ np.eye(3)[THREE_STATES_OF_DSSP[known[:, 0]]]


def _combination(joint: np.ndarray) -> np.ndarray:
    """As in SAM-T02: P(state | letter), weighted by each alphabet's information about the state."""
    given_letter = joint / joint.sum(axis=1, keepdims=True)
    weights = np.empty(LETTERS)
    for columns in COLUMNS.values():
        shares = joint[columns] / joint[columns].sum()
        weights[columns] = (shares * np.log(given_letter[columns] / shares.sum(axis=0))).sum()
    return given_letter * weights[:, None] / sum(weights[c.start] for c in COLUMNS.values())


def _batches(
    examples: list[Example], random: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Chains of about one length, cut to the shortest, so that nothing is padded."""
    lengths = np.array([len(inputs) for inputs, _ in examples])
    while True:
        order = np.argsort(lengths * random.uniform(0.97, 1.03, len(lengths)))
        cuts = np.flatnonzero(np.diff(lengths[order].cumsum() // _BATCH_RESIDUES)) + 1
        groups = np.split(order, cuts)
        for number in random.permutation(len(groups)):
            size, inputs, letters = lengths[groups[number]].min(), [], []
            for member in groups[number]:
                start = random.integers(lengths[member] - size + 1)
                x, y = (values[start : start + size] for values in examples[member])
                inputs.append(thinned(x, random_depth(random, _WHOLE_PROFILES), random))
                letters.append(y)
            yield (
                torch.from_numpy(np.array(inputs, np.float32)),
                torch.from_numpy(np.array(letters)),
            )
