"""Restraints as flat tables. The engine knows nothing of where they came from.

Atoms are numbered `14 × residue + slot`. A component with no weight is padding.
"""

from dataclasses import dataclass

import numpy as np


def gaussian(x: np.ndarray, mean: np.ndarray | float, sigma: np.ndarray | float) -> np.ndarray:
    return np.exp(-0.5 * ((x - mean) / sigma) ** 2) / (np.sqrt(2 * np.pi) * sigma)


@dataclass(frozen=True, eq=False)
class DistanceMixtures:
    """A Gaussian mixture for each pair of `atoms`; the other arrays are (pairs, components).

    The cost is -ln P(d) + ln P(cutoff) up to the cutoff, and nothing beyond it.
    """

    atoms: np.ndarray
    means: np.ndarray
    sigmas: np.ndarray
    weights: np.ndarray
    cutoff: float

    def densities(self, distances: np.ndarray) -> np.ndarray:
        """P(d) for one distance per pair."""
        return np.vecdot(self.weights, gaussian(distances[:, None], self.means, self.sigmas))


@dataclass(frozen=True, eq=False)
class BoundedDistances:
    """Each pair of `atoms` costs `stiffness` times the square of its distance outside the bounds."""

    atoms: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    stiffness: np.ndarray


@dataclass(frozen=True, eq=False)
class AngularMixtures:
    """A von Mises mixture for the torsion of each four `atoms`, in radians."""

    atoms: np.ndarray
    means: np.ndarray
    concentrations: np.ndarray
    weights: np.ndarray
