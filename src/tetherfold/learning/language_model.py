"""The small network that turns ESM-2's view of a sequence into a profile and local structure."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tetherfold.learning import fitting
from tetherfold.learning.embedders import Window
from tetherfold.learning.examples import example_of
from tetherfold.learning.held_out import HeldOut
from tetherfold.learning.local_structure import Letters, letter_loss
from tetherfold.library.store import Library
from tetherfold.profiles.language_model import WIDTH
from tetherfold.profiles.local_structure import FREQUENCIES, LocalStructure, accuracy
from tetherfold.profiles.network import Network
from tetherfold.protein.alphabets import LETTERS
from tetherfold.protein.residues import UNKNOWN

_CHAINS, _VALIDATION, _BATCH_CHAINS = 2500, 150, 12
_HIDDEN = 192


class Head(nn.Module):
    def __init__(self, letters: Letters) -> None:
        super().__init__()
        self.first, self.letters = nn.Linear(WIDTH, _HIDDEN), letters
        self.windows = nn.ModuleList(Window(_HIDDEN, reach) for reach in (1, 3))
        self.last, self.last_direct = (
            nn.Linear(width, UNKNOWN + LETTERS) for width in (_HIDDEN, WIDTH)
        )

    def logits(self, rows: Tensor) -> Tensor:
        rows = nn.functional.dropout(nn.functional.layer_norm(rows, (WIDTH,)), 0.1, self.training)
        hidden = self.first(rows)
        for window in self.windows:
            hidden = hidden + window(
                nn.functional.dropout(nn.functional.gelu(hidden), 0.2, self.training)
            )
        return self.last(nn.functional.gelu(hidden)) + self.last_direct(rows)

    def forward(self, rows: Tensor) -> Tensor:
        logits = self.logits(rows)
        return torch.cat(
            [logits[..., :UNKNOWN].softmax(-1), self.letters(logits[..., UNKNOWN:])], -1
        )


def train_head(
    library: Library,
    held_out: HeldOut,
    encode: Callable[[str], np.ndarray],
    epochs: float,
    seed: int,
    path: Path,
) -> dict[str, Any]:
    """On a sample of the chains that have profiles, since ESM-2 is slow."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)

    def sample(names: list[str], count: int) -> list[tuple[np.ndarray, ...]]:
        chosen = random.permutation(names)[:count]
        return [
            (encode(library.chain(n).sequence).astype(np.float16), *example_of(library, n))
            for n in chosen
        ]

    deep = library.sequences.filter(library.sequences["neff"] > 1)["chain"]
    training = sample([name for name in deep if name not in held_out.names], _CHAINS)
    head = Head(Letters([letters for *_, letters in training]))

    def batches(random: np.random.Generator) -> Iterator[dict[str, np.ndarray]]:
        while True:
            chosen = (training[k] for k in random.integers(len(training), size=_BATCH_CHAINS))
            yield dict(zip(("rows", "inputs", "letters"), map(np.concatenate, zip(*chosen))))

    def loss_of(batch: dict[str, Tensor]) -> Tensor:
        rows, inputs, letters = fitting.on_device(batch).values()
        with fitting.mixed_precision():
            logits = head.logits(rows)
        profile = nn.functional.cross_entropy(logits[:, :UNKNOWN].float(), inputs[:, FREQUENCIES])
        return 2 * profile + letter_loss(logits[:, UNKNOWN:], letters)

    steps = max(round(epochs * len(training) / _BATCH_CHAINS), 1)
    fitting.optimise(head, loss_of, fitting.stream(batches, seed, 0.1), steps, 2e-3)
    fitting.export(head, {"inputs": torch.zeros(1, 30, WIDTH)}, path)
    network, validation = (
        Network(path),
        sample([name for family in held_out.families for name in family], _VALIDATION),
    )

    def predict(rows: np.ndarray) -> LocalStructure:
        return LocalStructure(*np.hsplit(network(inputs=rows)[0][:, UNKNOWN:], [LETTERS]))

    return {
        "training_chains": len(training),
        "held_out_chains": len(validation),
        "accuracy": accuracy(predict, [(rows, letters) for rows, _, letters in validation]),
    }
