"""Burial as Thompson and Baker count it."""

import numpy as np

from tetherfold.compiled import kernel
from tetherfold.protein.geometry import beta_carbons
from tetherfold.protein.vectors import point, squared_distance

RADIUS = 8.0


def burial(xyz: np.ndarray) -> np.ndarray:
    """For each residue, the other CB atoms within 8 Å of its own."""
    return _count_neighbours(beta_carbons(xyz), RADIUS)


@kernel
def _count_neighbours(points: np.ndarray, radius: float) -> np.ndarray:
    counts = np.zeros(len(points), np.uint8)
    for i in range(len(points)):
        for j in range(i):
            if squared_distance(point(points, i), point(points, j)) < radius * radius:
                counts[i] += 1
                counts[j] += 1
    return counts
