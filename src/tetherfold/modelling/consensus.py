"""One sound model from several."""

from dataclasses import replace

import numpy as np

from tetherfold.modelling.protocol import REFINEMENT, Modeller
from tetherfold.protein.residues import CA, SLOTS
from tetherfold.protein.superposition import laid_on
from tetherfold.restraints.tables import BoundedDistances

_PULL, _AGREED = 20.0, 0.7


def consensus(modeller: Modeller, models: list[np.ndarray]) -> np.ndarray:
    """The model nearest the mean, relaxed towards it as firmly as they agree at each residue."""
    mean = models[0][:, CA]
    for _ in range(2):
        models = [laid_on(xyz, xyz[:, CA], mean) for xyz in models]
        traces = np.array(models)[:, :, CA]
        mean = traces.mean(axis=0)
    squares = ((traces - mean) ** 2).sum(axis=2)
    stiffness = _PULL / (1 + squares.mean(axis=0) / _AGREED**2)
    pull = BoundedDistances.to_points(np.arange(len(mean)) * SLOTS + CA, mean, 0, 0, stiffness)
    system = replace(modeller.system, bounds=(*modeller.system.bounds, pull))
    return replace(modeller, system=system).relax(
        models[np.log1p(squares).sum(axis=1).argmin()], REFINEMENT
    )
