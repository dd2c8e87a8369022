"""The two networks of the learned track. Rows of zeros part chains that are embedded together."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm, relu

from tetherfold.learning.local_structure import spread_profile
from tetherfold.profiles.embedding import EDGE_FEATURES, GAP_OUTPUTS, LIMIT, WIDTH
from tetherfold.profiles.local_structure import INPUTS
from tetherfold.protein.alphabets import LETTERS

PARTING = 4
"""As many rows as the widest window reaches."""
_MESSAGE = 48


class Window(nn.Module):
    """A convolution over three residues, written as one matrix product."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.reach, self.linear = reach, nn.Linear(3 * width, width)

    def forward(self, rows: Tensor) -> Tensor:
        padded = nn.functional.pad(rows, (0, 0, self.reach, self.reach))
        sides = padded[..., : -2 * self.reach, :], padded[..., 2 * self.reach :, :]
        return self.linear(torch.cat([rows, *sides], dim=-1))


class _Messages(nn.Module):
    """What a residue's neighbours in space tell it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ends, self.out = nn.Linear(width, 2 * _MESSAGE), nn.Linear(_MESSAGE, width)
        self.edge = nn.Linear(EDGE_FEATURES, _MESSAGE, bias=False)

    def forward(self, rows: Tensor, neighbours: Tensor, edges: Tensor) -> Tensor:
        ours, theirs = self.ends(rows).chunk(2, dim=-1)
        messages = relu(ours[:, :, None] + theirs[0][neighbours] + self.edge(edges))
        return self.out((edges[..., :1].to(messages.dtype) * messages).sum(2) / 4)


class Embedder(nn.Module):
    def __init__(self, width: int, reaches: tuple[int, ...], sees_structure: bool) -> None:
        super().__init__()
        self.first = nn.Linear(40 + LETTERS, width)
        self.windows = nn.ModuleList(Window(width, reach) for reach in reaches)
        self.mixers = nn.ModuleList(nn.Linear(width, width) for _ in reaches)
        self.messages = nn.ModuleList(_Messages(width) for _ in reaches[1:] if sees_structure)
        self.last, self.last_direct = nn.Linear(width, WIDTH), nn.Linear(40 + LETTERS, WIDTH)
        self.register_buffer("offset", (torch.arange(WIDTH) < GAP_OUTPUTS) * 1.5)

    def forward(self, tracks: Tensor, *surroundings: Tensor) -> Tensor:
        inputs = torch.cat([spread_profile(tracks), tracks[..., INPUTS:]], dim=-1)
        present = (tracks.sum(-1, keepdim=True) > 0).to(tracks.dtype)
        hidden = self.first(inputs)
        for layer, (window, mixer) in enumerate(zip(self.windows, self.mixers)):
            normal = layer_norm(hidden, (self.first.out_features,)) * present
            mixed = window(normal)
            if layer < len(self.messages):
                mixed = mixed + self.messages[layer](normal, *surroundings)
            hidden = hidden + mixer(gelu(mixed))
        normal = layer_norm(hidden, (self.first.out_features,))
        raw = (self.last(normal) + self.last_direct(inputs)).float() / 4 + self.offset
        return LIMIT * torch.tanh(raw / LIMIT)


def query_embedder() -> Embedder:
    return Embedder(192, (1, 2, 4, 1, 3, 1), sees_structure=False)


def template_embedder() -> Embedder:
    """Smaller, because it runs on the whole library."""
    return Embedder(128, (1, 2, 3, 1), sees_structure=True)
