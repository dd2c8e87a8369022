"""Sum over all local alignments of two chains, and choose the one of most expected accuracy.

An alignment's weight is the exponential of its pairs' scores, less a cost for each gap. That cost
depends on the residues of both chains on either side of the gap, and on how many it skips.
"""

import math
from dataclasses import dataclass

import numpy as np

from tetherfold.compiled import kernel

EXTENSION = 0.15
"""The cost of each skipped residue, in nats."""
_FLOOR = 1e-290  # keeps out denormal numbers, which are slow


@dataclass(frozen=True, eq=False)
class Posteriors:
    """The chance that each pair is matched; and that it is, with a gap after it, or before it."""

    log_total: float
    matched: np.ndarray
    opening: np.ndarray
    closing: np.ndarray


def posteriors(scores: np.ndarray, query_gaps: np.ndarray, template_gaps: np.ndarray) -> Posteriors:
    """Each residue's row of gaps is what it charges for one after it, and for one before it."""
    odds = np.exp(np.clip(scores, -30, 30), dtype=np.float32)
    ours, theirs = (np.exp(-gaps.astype(float)) for gaps in (query_gaps, template_gaps))
    forward = _forward(odds, ours, theirs)
    # The backward sums are the forward sums of both chains reversed.
    backward = _forward(*(values[::-1, ::-1].copy() for values in (odds, ours, theirs)))
    return Posteriors(*_combine(odds, *forward, *backward))


@kernel
def _forward(
    odds: np.ndarray, ours: np.ndarray, theirs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The weight of alignments that end at each pair, and the share of it that follows a gap.

    Weights are divided by the exponential of their row's scale. The total's log comes last.
    """
    rows, columns = odds.shape
    weights, after_gap, scales = (
        np.empty(odds.shape),
        np.empty(odds.shape, np.float32),
        np.empty(rows),
    )
    matched, skipping, gapped = np.zeros(columns + 1), np.zeros(columns + 1), np.zeros(columns + 1)
    extension = math.exp(-EXTENSION)
    scale, total, start = 0.0, 1.0, 1.0
    for i in range(rows):
        opening, row_total = ours[i - 1, 0] * extension, 0.0
        for j in range(columns):
            through_gap = ours[i, 1] * theirs[j, 1] * gapped[j]
            arriving = start + matched[j] + through_gap
            weights[i, j], after_gap[i, j] = odds[i, j] * arriving, through_gap / arriving
            row_total += weights[i, j]
        scales[i], total = scale, total + row_total
        shrink = 1 / total
        # A gap skips the query's residues first, then the template's, so it is counted once.
        across = 0.0
        for j in range(columns):
            skipping[j + 1] = (
                shrink * (opening * theirs[j, 0] * matched[j + 1] + extension * skipping[j + 1])
                + _FLOOR
            )
            matched[j + 1] = shrink * weights[i, j]
            gapped[j + 1] = skipping[j + 1] + across
            across = extension * across + extension * (
                ours[i, 0] * theirs[j, 0] * matched[j + 1] + skipping[j + 1]
            )
        scale, total, start = scale + math.log(total), 1.0, max(start * shrink, _FLOOR)
    return weights, after_gap, scales, scale


@kernel
def _combine(
    odds: np.ndarray,
    forward: np.ndarray,
    after_gap: np.ndarray,
    forward_scales: np.ndarray,
    log_total: float,
    backward: np.ndarray,
    before_gap: np.ndarray,
    backward_scales: np.ndarray,
    _: float,
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = odds.shape
    matched, opening, closing = np.empty_like(odds), np.empty_like(odds), np.empty_like(odds)
    for i in range(rows):
        factor = math.exp(min(forward_scales[i] + backward_scales[rows - 1 - i] - log_total, 600))
        for j in range(columns):
            mirror = rows - 1 - i, columns - 1 - j
            chance = (
                max(forward[i, j], 1e-140) * factor * max(backward[mirror], 1e-140) / odds[i, j]
            )
            chance = chance if chance > 1e-10 else 0.0
            matched[i, j] = chance
            opening[i, j], closing[i, j] = chance * before_gap[mirror], chance * after_gap[i, j]
    return log_total, matched, opening, closing


@kernel
def most_accurate_pairs(chances: np.ndarray, threshold: float) -> np.ndarray:
    """The rising pairs, as rows (i, j), whose chances exceed the threshold by the most in all."""
    rows, columns = chances.shape
    best = np.zeros((rows + 1, columns + 1), np.float32)
    for i in range(rows):
        for j in range(columns):
            best[i + 1, j + 1] = max(
                best[i, j] + (chances[i, j] - np.float32(threshold)), best[i, j + 1], best[i + 1, j]
            )
    pairs = np.empty((min(rows, columns), 2), np.int64)
    i, j, start = rows, columns, len(pairs)
    while i > 0 and j > 0:
        if best[i, j] == best[i - 1, j]:
            i -= 1
        elif best[i, j] == best[i, j - 1]:
            j -= 1
        else:
            i, j, start = i - 1, j - 1, start - 1
            pairs[start, 0], pairs[start, 1] = i, j
    return pairs[start:]
