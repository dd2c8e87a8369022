"""The multi-track aligner's two networks, fitted to structural alignments of a library's hits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tetherfold.errors import InputError
from tetherfold.learning.examples import example_of, random_depth, thinned
from tetherfold.learning.fitting import export, mixed_precision, optimise
from tetherfold.learning.local_structure import spread_profile
from tetherfold.library.store import Library
from tetherfold.profiles.local_structure import INPUTS, LocalStructurePredictor
from tetherfold.protein.alignment import Alignment
from tetherfold.protein.alphabets import LETTERS
from tetherfold.search.all_vs_all import AllVsAll
from tetherfold.search.multitrack import (
    GAP_OUTPUTS,
    MultitrackAligner,
    query_tracks,
    split_embedding,
    template_tracks,
)
from tetherfold.search.pair_hmm import Posteriors, posteriors
from tetherfold.search.structural import structural_posteriors

_WIDTH, _EMBEDDING, _WINDOW = 96, 48, 5
_QUERIES_PER_BATCH, _TEMPLATES_PER_QUERY = 4, 2
_BEST_HITS = 40
_MAX_CELLS = 150_000
_MIN_EQUIVALENT = 0.4  # of the shorter chain; with fewer, the hit is false or the chains hinge


class Embedder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        inputs = 40 + LETTERS
        self.first, self.direct = (
            nn.Linear(inputs, _WIDTH),
            nn.Linear(inputs, GAP_OUTPUTS + _EMBEDDING),
        )
        self.windows = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, _WINDOW, padding="same") for _ in range(2)
        )
        self.mixers = nn.ModuleList(nn.Linear(_WIDTH, _WIDTH) for _ in range(2))
        self.last = nn.Linear(_WIDTH, GAP_OUTPUTS + _EMBEDDING)
        self.offset = torch.tensor([1.0] * GAP_OUTPUTS + [0.0] * _EMBEDDING)

    def forward(self, tracks: Tensor) -> Tensor:
        """Rows of zeros part chains that are embedded together, as the window's padding would."""
        inputs = torch.cat([spread_profile(tracks), tracks[..., INPUTS:]], dim=-1)
        present = (tracks.sum(-1, keepdim=True) > 0).to(tracks.dtype)
        hidden = nn.functional.gelu(self.first(inputs))
        for window, mixer in zip(self.windows, self.mixers):
            normal = nn.functional.layer_norm(hidden, (_WIDTH,)) * present
            hidden = hidden + mixer(
                nn.functional.gelu(window(normal.transpose(1, 2)).transpose(1, 2))
            )
        return (self.last(hidden) + self.direct(inputs)).float() / 2 + self.offset


@dataclass(frozen=True, eq=False)
class Pair:
    query: np.ndarray
    template: np.ndarray
    seed: Alignment
    truth: Posteriors


class Pairs:
    """Hits that are true by structure, with the tracks of both chains."""

    def __init__(
        self, library: Library, predictor: LocalStructurePredictor, random: np.random.Generator
    ) -> None:
        self._library, self._predictor, self._random = library, predictor, random
        self._chain = cache(self._load)

    def _load(self, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._library.chain(name).ca, *example_of(self._library, name)

    def of(self, name: str, hits: list[Alignment], whole: float) -> list[Pair]:
        """Each profile is left whole with the given chance, and otherwise made shallow."""
        ca, inputs, _ = self._chain(name)
        inputs = thinned(inputs, random_depth(self._random, whole), self._random)
        query, pairs = query_tracks(inputs, self._predictor(inputs)), []
        for hit in hits:
            their_ca, inputs, letters = self._chain(hit.template)
            if len(ca) * len(their_ca) <= _MAX_CELLS:
                truth = structural_posteriors(ca, their_ca, hit)
                if truth.matched.sum() >= _MIN_EQUIVALENT * min(len(ca), len(their_ca)):
                    inputs = thinned(inputs, random_depth(self._random, whole), self._random)
                    pairs.append(Pair(query, template_tracks(inputs, letters), hit, truth))
        return pairs


def train_aligner(
    library: Library,
    search: AllVsAll,
    families: list[list[str]],
    predictor: LocalStructurePredictor,
    epochs: float,
    seed: int,
    paths: tuple[Path, Path],
) -> dict[str, Any]:
    """Write both networks, and return how they and HHsearch align the held-out families."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    held_out = {name for family in families for name in family}
    training: dict[str, list[Alignment]] = {}
    validation: dict[str, list[Alignment]] = {}
    for batch in search.batches:
        for query, hits in search.hits(batch).items():
            usable = [
                hit.alignment
                for hit in hits
                if query in held_out or hit.alignment.template not in held_out
            ]
            if usable:
                (validation if query in held_out else training)[query] = usable[:_BEST_HITS]
    if not training:
        raise InputError("too few chains of the library resemble each other to train on")
    source, networks = Pairs(library, predictor, random), nn.ModuleList([Embedder(), Embedder()])

    def batches() -> Iterator[list[Pair]]:
        names = list(training)
        chances = np.sqrt([len(training[name]) for name in names])
        while True:
            pairs = []
            for name in random.choice(names, _QUERIES_PER_BATCH, p=chances / chances.sum()):
                chosen = random.permutation(len(training[name]))[:_TEMPLATES_PER_QUERY]
                pairs += source.of(name, [training[name][k] for k in chosen], whole=0.75)
            yield pairs

    steps = max(round(epochs * len(training) / _QUERIES_PER_BATCH), 1)
    optimise(networks, lambda pairs: alignment_loss(networks, pairs), batches(), steps, rate=4e-3)
    for network, path in zip(networks, paths):
        export(network, INPUTS + LETTERS, path)
    pairs = (
        pair for name, hits in validation.items() for pair in source.of(name, hits[::4], whole=1)
    )
    return {"training_queries": len(training)} | _agreement(MultitrackAligner(*paths), pairs)


def _embed_together(network: nn.Module, chains: list[np.ndarray]) -> list[Tensor]:
    distinct = {id(tracks): tracks for tracks in chains}
    padded = [np.pad(tracks, ((0, _WINDOW // 2), (0, 0))) for tracks in distinct.values()]
    with mixed_precision():
        embedded = network(torch.from_numpy(np.vstack(padded))[None])[0]
    parts = dict(zip(distinct, embedded.split([len(tracks) for tracks in padded])))
    return [parts[id(tracks)][: len(tracks)] for tracks in chains]


def alignment_loss(networks: nn.ModuleList, pairs: list[Pair]) -> Tensor:
    """-ln P(structural alignment) a residue, but for the fixed cost of extending gaps.

    Its gradient is expected minus true use of each score, so only the embedding needs autograd.
    """
    if not pairs:
        return torch.zeros((), requires_grad=True)
    queries = _embed_together(networks[0], [pair.query for pair in pairs])
    templates = _embed_together(networks[1], [pair.template for pair in pairs])
    surrogate, value = torch.zeros(()), 0.0
    for pair, query, template in zip(pairs, queries, templates):
        (query_gaps, ours), (template_gaps, theirs) = (
            split_embedding(e.detach().numpy()) for e in (query, template)
        )
        scores, truth = ours @ theirs.T, pair.truth
        found = posteriors(scores, query_gaps, template_gaps)
        excess = found.matched - truth.matched
        gaps = truth.opening - found.opening, truth.closing - found.closing
        for embedding, axis, pull in ((query, 1, excess @ theirs), (template, 0, excess.T @ ours)):
            gradient = np.column_stack([*(gap.sum(axis) for gap in gaps), pull])
            surrogate = surrogate + (embedding * torch.from_numpy(gradient)).sum()
        value += found.log_total - np.vdot(scores, truth.matched)
        for side, used in enumerate((truth.opening, truth.closing)):
            value += query_gaps[:, side] @ used.sum(1) + template_gaps[:, side] @ used.sum(0)
    return (surrogate - surrogate.detach() + float(value)) / sum(len(pair.query) for pair in pairs)


def _agreement(aligner: MultitrackAligner, pairs: Iterator[Pair]) -> dict[str, Any]:
    """The mean share of equivalent pairs that are aligned, and of aligned pairs that are equivalent."""
    rows: dict[str, list[tuple[float, float]]] = {"hhsearch": [], "multitrack": []}
    for pair in pairs:
        realigned = aligner.for_query(pair.query)(pair.seed, pair.template)
        for shares, alignment in zip(rows.values(), (pair.seed, realigned)):
            right = pair.truth.matched[alignment.query_positions, alignment.template_positions]
            shares.append(
                (right.sum() / pair.truth.matched.sum(), right.sum() / max(len(right), 1))
            )
    return {"held_out_pairs": len(rows["hhsearch"])} | {
        name: dict(
            zip(("recall", "precision"), np.mean(shares, axis=0, dtype=float).round(4).tolist())
        )
        for name, shares in rows.items()
        if shares
    }
