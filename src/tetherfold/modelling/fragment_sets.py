"""A target's fragments, less those that its residues could not adopt."""

import numpy as np

from tetherfold.modelling.stereochemistry import (
    RAMACHANDRAN_BINS,
    Stereochemistry,
    angle_bins,
    ramachandran_classes,
)
from tetherfold.profiles.query import Query
from tetherfold.protein.residues import PRO
from tetherfold.search.fragments import Fragfinder

_IMPROBABLE = 7.0  # -ln P from the peak of a residue's Ramachandran map
_SURPLUS = 1.5


def pick_fragments(
    finder: Fragfinder, stereochemistry: Stereochemistry, query: Query, size: int, count: int
) -> np.ndarray:
    """For each window, the places of the best `count` that pass SAM-T04's Ramachandran filter.

    Where too few pass, the best of those that fail make up the number.
    """
    allowed = stereochemistry.ramachandran[ramachandran_classes(query.types)] < _IMPROBABLE
    before_proline = np.append(query.types[1:] == PRO, False)
    places = finder.find(query, size, round(_SURPLUS * count))
    torsions = np.nan_to_num(finder.torsions[places.clip(0)[..., None] + np.arange(size)])
    phi, psi = np.moveaxis(angle_bins(torsions[..., :2], RAMACHANDRAN_BINS), -1, 0)
    residues = np.arange(len(places))[:, None, None] + np.arange(size)
    is_trans = np.abs(torsions[..., 2]) > np.pi / 2
    fits = allowed[residues, phi, psi] & (before_proline[residues] | is_trans)
    order = np.argsort(~fits.all(axis=2) | (places < 0), axis=1, kind="stable")
    return np.take_along_axis(places, order[:, :count], axis=1)
