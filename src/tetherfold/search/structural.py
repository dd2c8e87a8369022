"""Align two known structures, starting from a sequence alignment. For training and for checks."""

import numpy as np
from scipy.spatial.distance import cdist

from tetherfold.protein.alignment import Alignment
from tetherfold.protein.geometry import distances
from tetherfold.protein.superposition import superposed
from tetherfold.search.pair_hmm import Posteriors, most_accurate_pairs, posteriors

_CLOSE = 3.5  # Å; where a pair counts half
_SHARPNESS, _BREAK_EVEN, _GAP = 6.0, 0.25, 1.5


def structural_posteriors(query: np.ndarray, template: np.ndarray, seed: Alignment) -> Posteriors:
    """Which CA atoms are equivalent, by superposing and realigning in turn, as TM-align does."""
    i, j = seed.query_positions, seed.template_positions
    gaps = np.full((len(query), 2), _GAP / 2), np.full((len(template), 2), _GAP / 2)
    for is_last in (False, True):
        weights = np.isfinite(query[i, 0] + template[j, 0]).astype(float)
        for reach in (3 * _CLOSE, 2 * _CLOSE, _CLOSE, _CLOSE, _CLOSE):
            moved = superposed(template, template[j], query[i], weights)
            weights = np.nan_to_num(1 / (1 + (distances(moved[j], query[i]) / reach) ** 2) ** 2)
        closeness = np.fmax(
            1 / (1 + cdist(query, moved, "sqeuclidean").astype(np.float32) / _CLOSE**2), 0
        )
        found = posteriors(_SHARPNESS * (closeness - _BREAK_EVEN), *gaps)
        if not is_last:
            i, j = most_accurate_pairs(found.matched, 0.3).T
    return found
