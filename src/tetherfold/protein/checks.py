"""Stereochemical faults that no finished model may have."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tetherfold.protein.geometry import distances, is_left_handed
from tetherfold.protein.residues import CB, CYS, HAS_ATOM, C, N

CLASH_DISTANCE = 2.2
PEPTIDE_BOND_RANGE = (1.2, 1.45)
SG = CB + 1


@dataclass(frozen=True)
class Faults:
    """The residues, counted from 0, that have each kind of fault."""

    missing_atoms: np.ndarray
    broken_bonds: np.ndarray
    d_residues: np.ndarray
    clashes: np.ndarray

    @property
    def residues(self) -> np.ndarray:
        return np.unique(np.concatenate(list(vars(self).values())))

    def describe(self) -> str:
        return "; ".join(
            f"{kind.replace('_', ' ')} at {', '.join(map(str, residues + 1))}"
            for kind, residues in vars(self).items()
            if len(residues)
        )


def find_faults(types: np.ndarray, xyz: np.ndarray) -> Faults:
    xyz = xyz.round(3)  # as a file holds them, or a pair at the limit passes here and fails there
    present = ~np.isnan(xyz[..., 0])
    bonds = distances(xyz[:-1, C], xyz[1:, N])
    residues, slots = np.nonzero(present)
    a, b = KDTree(xyz[present]).query_pairs(CLASH_DISTANCE, output_type="ndarray").T
    peptide = (residues[b] == residues[a] + 1) & (slots[a] == C) & (slots[b] == N)
    sulfur = (types[residues] == CYS) & (slots == SG)
    clashing = (residues[a] != residues[b]) & ~peptide & ~(sulfur[a] & sulfur[b])
    return Faults(
        missing_atoms=np.flatnonzero((HAS_ATOM[types] & ~present).any(axis=1)),
        broken_bonds=np.flatnonzero(bonds != bonds.clip(*PEPTIDE_BOND_RANGE)),
        d_residues=np.flatnonzero(is_left_handed(xyz)),
        clashes=np.union1d(residues[a[clashing]], residues[b[clashing]]),
    )
