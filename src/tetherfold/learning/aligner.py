"""Fit the learned track to structural alignments, and to telling relatives from strangers."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tetherfold.errors import InputError
from tetherfold.learning import fitting
from tetherfold.learning.embedders import PARTING, query_embedder, template_embedder
from tetherfold.learning.examples import example_of, missing_stretches, random_depth, thinned
from tetherfold.learning.relatives import Relative
from tetherfold.library.store import Library
from tetherfold.profiles import embedding
from tetherfold.profiles.embedding import GAP_OUTPUTS, template_inputs
from tetherfold.profiles.local_structure import INPUTS, LocalStructurePredictor
from tetherfold.protein.alphabets import LETTERS, UNOBSERVED
from tetherfold.search.pair_hmm import EXTENSION, posteriors

_QUERIES_PER_BATCH, _RELATIVES, _STRANGERS = 40 if fitting.ON_GPU else 8, 4, 2
_ROUND_LENGTH = 512  # PyTorch prepares its kernels anew for every length
_WHOLE_PROFILES = 0.75
_DETECTION = (
    0.6  # the weight of telling whether a pair is related, beside a nat per aligned residue
)
Batch = dict[str, dict[str, Tensor]]


class Aligner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.template = query_embedder(), template_embedder()
        self.last_judge = nn.Parameter(torch.tensor([0.3, -1.0, -0.3, -0.3]))


class Pairs:
    """Batches of queries, each with some relatives and some of the others' templates."""

    def __init__(
        self,
        library: Library,
        relatives: dict[str, list[Relative]],
        predictor: LocalStructurePredictor,
    ) -> None:
        self._library, self._predictor, self._relatives = library, predictor, relatives
        compared = {
            q: [r for r in found if r.tm_score is not None] for q, found in relatives.items()
        }
        self.compared = {query: found for query, found in compared.items() if found}
        self._whole = cache(self._load)

    def _load(self, name: str) -> dict[str, np.ndarray]:
        tracks = template_inputs(*example_of(self._library, name), self._library.chain(name).xyz)
        return tracks | {key: tracks[key].astype(np.float16) for key in ("inputs", "edges")}

    def _template(self, name: str, random: np.random.Generator) -> dict[str, np.ndarray]:
        tracks = self._whole(name)
        if random.random() < 0.08:
            inputs, letters = example_of(self._library, name)
            lost = missing_stretches(len(letters), random)[:, None]
            xyz = np.where(lost[..., None], np.nan, self._library.chain(name).xyz)
            tracks = template_inputs(inputs, np.where(lost, UNOBSERVED, letters), xyz)
        depth = random_depth(random, _WHOLE_PROFILES)
        return tracks | {"inputs": thinned(tracks["inputs"], depth, random)}

    def _query(self, name: str, random: np.random.Generator) -> dict[str, np.ndarray]:
        depth = random_depth(random, _WHOLE_PROFILES)
        inputs = thinned(self._whole(name)["inputs"][:, :INPUTS], depth, random)
        return {"inputs": np.hstack([inputs, self._predictor(inputs).letters])}

    def batches(self, random: np.random.Generator) -> Iterator[dict[str, dict[str, np.ndarray]]]:
        names = list(self.compared)
        while True:
            chosen = [names[k] for k in random.integers(len(names), size=_QUERIES_PER_BATCH)]
            used = [
                (number, self.compared[name][k])
                for number, name in enumerate(chosen)
                for k in random.permutation(len(self.compared[name]))[:_RELATIVES]
            ]
            queries, rows = _joined([self._query(name, random) for name in chosen])
            templates, columns = _joined([self._template(r.template, random) for _, r in used])
            spans, related, paths = [], [], [np.zeros((0, 3), int)]
            for k, (number, relative) in enumerate(used):
                if relative.is_alignable:
                    path = relative.pairs + np.array([rows[number, 0], columns[k, 0]])
                    paths.append(np.column_stack([np.full(len(path), k), path]))
                spans.append([*rows[number], *columns[k]])
                related.append(relative.relatedness)
            for number, name in enumerate(chosen):
                known = {name, *(relative.template for relative in self._relatives[name])}
                for k in random.integers(len(used), size=_STRANGERS):
                    if not known & {chosen[used[k][0]], used[k][1].template}:
                        spans.append([*rows[number], *columns[k]])
                        related.append(0.0)
            pairs = {
                "spans": np.array(spans),
                "related": np.array(related, float),
                "paths": np.vstack(paths),
            }
            yield {"queries": queries, "templates": templates, "pairs": pairs}


def _joined(chains: list[dict[str, np.ndarray]]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The chains end to end, and the (start, stop) of each."""
    lengths = np.array([len(chain["inputs"]) for chain in chains])
    stops = np.cumsum(lengths + PARTING) - PARTING
    joined = {}
    for key, first in chains[0].items():
        is_index = first.dtype.kind == "i"
        joined[key] = np.zeros(
            (1, -(-stops[-1] // _ROUND_LENGTH) * _ROUND_LENGTH, *first.shape[1:]),
            np.int32 if is_index else np.float16,
        )
        for chain, start, stop in zip(chains, stops - lengths, stops):
            joined[key][0, start:stop] = chain[key] + start if is_index else chain[key]
    return joined, np.column_stack([stops - lengths, stops])


def _expected_use(ours: np.ndarray, theirs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log of all alignments' weight, and its gradient by each chain's embedding."""
    (our_gaps, a), (their_gaps, b) = (np.hsplit(rows, [GAP_OUTPUTS]) for rows in (ours, theirs))
    found = posteriors(a @ b.T, our_gaps, their_gaps)
    by_query, by_template = (
        np.column_stack([-found.opening.sum(axis), -found.closing.sum(axis), pull])
        for axis, pull in ((1, found.matched @ b), (0, found.matched.T @ a))
    )
    return found.log_total, by_query, by_template


_POOL = ThreadPoolExecutor(max(fitting.HELPERS // 2, 1))


def _log_totals(queries: Tensor, templates: Tensor, spans: list[list[int]]) -> Tensor:
    """Computed by the search's own kernels, and joined to autograd through their gradient."""
    ours, theirs = (rows.detach().cpu().numpy() for rows in (queries, templates))
    totals, *gradients = zip(
        *_POOL.map(lambda s: _expected_use(ours[s[0] : s[1]], theirs[s[2] : s[3]]), spans)
    )
    result = queries.new_tensor(totals)
    for side, (rows, parts) in enumerate(zip((queries, templates), gradients)):
        used = np.concatenate([np.arange(*span[2 * side : 2 * side + 2]) for span in spans])
        owners = np.repeat(np.arange(len(spans)), [len(part) for part in parts])
        used, owners, gradient = (
            torch.from_numpy(values).to(rows.device) for values in (used, owners, np.vstack(parts))
        )
        result = result.index_add(0, owners, ((rows - rows.detach())[used] * gradient).sum(1))
    return result


def alignment_loss(aligner: Aligner, batch: Batch) -> Tensor:
    """-ln P(structural alignment) a residue, and the logistic loss of calling pairs related."""
    with fitting.mixed_precision():
        queries = aligner.query(*fitting.on_device(batch["queries"]).values())[0]
        templates = aligner.template(*fitting.on_device(batch["templates"]).values())[0]
    totals = _log_totals(queries, templates, batch["pairs"]["spans"].tolist())
    spans, related, paths = fitting.on_device(batch["pairs"]).values()

    owners, i, j = paths.T
    ours, theirs = queries[i], templates[j]
    skipped = (i.diff() + j.diff() - 2) * (owners.diff() == 0)
    gaps = (ours + theirs)[:-1, 0] + (ours + theirs)[1:, 1] + EXTENSION * skipped
    scores = (ours * theirs)[:, GAP_OUTPUTS:].sum(1)
    truth = torch.zeros_like(totals).index_add(0, owners, scores)
    truth = truth.index_add(0, owners[1:], -gaps * (skipped > 0))
    sizes = torch.bincount(owners, minlength=len(totals))
    alignment = ((totals - truth) * (sizes > 0) / (sizes + 50)).sum() / (sizes > 0).sum().clamp(1)

    lengths = torch.log(spans.diff()[:, ::2] / 200)
    judged = (
        torch.column_stack([totals - 10, torch.ones_like(totals), lengths]) @ aligner.last_judge
    )
    # Squashed, so that a sure pair with a wrong label costs little.
    judged = 6 * torch.tanh(judged / 6)
    return alignment + _DETECTION * nn.functional.binary_cross_entropy_with_logits(judged, related)


def train_aligner(
    library: Library,
    relatives: dict[str, list[Relative]],
    predictor: LocalStructurePredictor,
    epochs: float,
    seed: int,
    paths: tuple[Path, Path],
) -> dict[str, Any]:
    """Write both networks. In an epoch, each query is drawn once on average."""
    torch.manual_seed(seed)
    pairs, aligner = Pairs(library, relatives, predictor), Aligner()
    if not any(r.is_alignable for found in pairs.compared.values() for r in found):
        raise InputError("too few chains of the library resemble each other to train on")
    steps = max(round(epochs * len(pairs.compared) / _QUERIES_PER_BATCH), 1)
    batches = fitting.stream(pairs.batches, seed, share=0.55)
    fitting.optimise(aligner, lambda batch: alignment_loss(aligner, batch), batches, steps, 4e-3)
    example = {"inputs": torch.zeros(1, 30, INPUTS + LETTERS)}
    fitting.export(aligner.query, example, paths[0])
    example["neighbours"] = torch.zeros(1, 30, embedding.NEIGHBOURS, dtype=torch.int64)
    example["edges"] = torch.zeros(1, 30, embedding.NEIGHBOURS, embedding.EDGE_FEATURES)
    fitting.export(aligner.template, example, paths[1])
    return {
        "training_queries": len(pairs.compared),
        "training_pairs": sum(map(len, pairs.compared.values())),
    }
