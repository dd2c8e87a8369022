"""Scores that search over superpositions of paired CA atoms."""

import math

import numpy as np

from tetherfold.compiled import kernel
from tetherfold.protein.superposition import squared_deviations

GDT_CUTOFFS = (0.5, 1.0, 2.0, 4.0, 8.0)
_MAXSUB_LIMITS = ((1.0, 1.0), (2.0, 2.0), (3.0, 3.0), (3.0, 4.0), (4.0, 7.0))
_SEED = 7


def gdt_mm(model: np.ndarray, native: np.ndarray, native_length: int) -> float:
    """Rosetta's GDT-MM, from 0 to 100: the mean of five MaxSub fractions."""
    counts = [_maxsub(model, native, rmsd, distance) for rmsd, distance in _MAXSUB_LIMITS]
    return 100 * float(np.mean(counts)) / native_length


def smooth_gdt(model: np.ndarray, native: np.ndarray, native_length: int) -> float:
    """From 0 to 100. GDT-TS's four steps become a ramp in log distance, from 0.71 Å to 11.3 Å."""
    return 100 * _best_ramp_sum(model, native) / native_length


def tm_scale(length: int) -> float:
    """The TM-score's d0."""
    return max(0.5, 1.24 * math.cbrt(length - 15) - 1.8)


def gdt_and_tm_score(
    model: np.ndarray, native: np.ndarray, native_length: int
) -> tuple[float, float, float]:
    """GDT-TS and GDT-HA from 0 to 100, and TM-score from 0 to 1."""
    best = _search_superpositions(model, native, tm_scale(native_length)) / native_length
    return 100 * float(best[1:5].mean()), 100 * float(best[:4].mean()), float(best[5])


@kernel
def _best_ramp_sum(model: np.ndarray, native: np.ndarray) -> float:
    """By reweighted fits from the whole chain, and from each half and quarter of it."""
    length, best = len(model), 0.0
    weights, squares = np.empty(length), np.empty(length)
    for piece in range(1, 8):
        parts = 4 if piece > 3 else 2 if piece > 1 else 1
        start = (piece - parts) * length // parts
        weights[:] = 1e-9
        weights[start : start + max(length // parts, 3)] = 1.0
        for _ in range(12):
            squared_deviations(model, native, weights, squares)
            total = 0.0
            for i in range(length):
                total += min(max(math.log2(128 / (squares[i] + 1e-9)) / 8, 0.0), 1.0)
                weights[i] = 1 / (squares[i] + 0.5) if squares[i] < 128 else 1e-9
            best = max(best, total)
    return best


@kernel
def _maxsub(model: np.ndarray, native: np.ndarray, max_rmsd: float, max_distance: float) -> int:
    length = len(model)
    members, squares = np.empty(length), np.empty(length)
    best = 0
    for start in range(length - _SEED + 1):
        members[:] = 0.0
        members[start : start + _SEED] = 1.0
        squared_deviations(model, native, members, squares)
        size, reach, nearest = _SEED, 0.0, max_distance + 1
        while True:
            total = 0.0
            for i in range(length):
                total += members[i] * squares[i]
            if size > best and total <= size * max_rmsd * max_rmsd:
                best = size
            if reach >= max_distance or best == length:
                break
            reach += max_distance / 7
            before, closest = size, nearest * nearest
            for i in range(length):
                if members[i] == 0:
                    if squares[i] <= reach * reach:
                        members[i] = 1.0
                        size += 1
                    else:
                        closest = min(closest, squares[i])
            nearest = math.sqrt(closest)
            if size > before:
                squared_deviations(model, native, members, squares)
            elif size == _SEED:
                reach = nearest
    return best


@kernel
def _search_superpositions(model: np.ndarray, native: np.ndarray, d0: float) -> np.ndarray:
    """The most atoms within each GDT cutoff, then the largest TM-score sum.

    As in Zhang and Skolnick's search, each fragment seeds a fit that is iterated on the atoms it
    brings close.
    """
    length = len(model)
    members, squares, best = np.empty(length), np.empty(length), np.zeros(6)
    radius = min(max(d0, 4.5), 8.0)
    for halvings in range(6):
        span = min(length, 4 if halvings == 5 else max(length >> halvings, 4))
        for start in range(length - span + 1):
            members[:] = 0.0
            members[start : start + span] = 1.0
            for iteration in range(21):
                squared_deviations(model, native, members, squares)
                _keep_best(squares, d0, best)
                reach = radius - 1 if iteration == 0 else radius + 1
                if not _select_within(squares, reach, members) and iteration > 0:
                    break
        if span <= 4:
            break
    return best


@kernel
def _keep_best(squares: np.ndarray, d0: float, best: np.ndarray) -> None:
    for k in range(len(GDT_CUTOFFS)):
        count, limit = 0, GDT_CUTOFFS[k] ** 2
        for i in range(len(squares)):
            count += squares[i] <= limit
        best[k] = max(best[k], count)
    total = 0.0
    for i in range(len(squares)):
        total += d0 * d0 / (d0 * d0 + squares[i])
    best[5] = max(best[5], total)


@kernel
def _select_within(squares: np.ndarray, reach: float, members: np.ndarray) -> bool:
    """Mark the atoms within reach, widening it to hold three; say whether the set changed."""
    while True:
        count = changes = 0
        for i in range(len(squares)):
            inside = 1.0 if squares[i] < reach * reach else 0.0
            count += inside > 0
            changes += inside != members[i]
            members[i] = inside
        if count >= min(3, len(squares)):
            return changes > 0
        reach += 0.5
