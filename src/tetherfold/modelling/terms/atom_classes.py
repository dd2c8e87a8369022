"""How close two heavy atoms may come, and how much they like it."""

import numpy as np

from tetherfold.compiled import helper
from tetherfold.protein.checks import SG
from tetherfold.protein.residues import ATOM_NAMES, RESIDUE_NAMES, SLOTS

# Radius in Å, then how apolar the atom is, and whether it gives and takes hydrogen bonds.
_CLASSES = {
    "aliphatic": (1.87, 1.0, 0, 0),
    "aromatic": (1.72, 1.0, 0, 0),
    "beside polar": (1.82, 0.55, 0, 0),
    "carbonyl": (1.62, 0.4, 0, 0),
    "sulfur": (1.8, 1.1, 0, 0),
    "bridged sulfur": (1.3, 1.0, 0, 0),
    "donor": (1.52, 0.1, 1, 0),
    "acceptor": (1.42, 0.1, 0, 1),
    "either": (1.45, 0.1, 1, 1),
}
_CARBONYLS = {"ASP CG", "ASN CG", "GLU CD", "GLN CD", "ARG CZ"}
_BESIDE_POLAR = {
    "SER CB",
    "THR CB",
    "LYS CE",
    "ARG CD",
    "ASP CB",
    "ASN CB",
    "GLU CG",
    "GLN CG",
    "PRO CD",
}
_HYDROGEN_BOND_LENGTH = 2.7
_WELL_DEPTH = 0.1

REACH = 6.0
"""Atoms further apart do not interact."""


def _class_of(residue: str, atom: str) -> str:
    if atom[0] == "S":
        return "sulfur"
    if atom in ("OG", "OG1", "OH") or (residue == "HIS" and atom in ("ND1", "NE2")):
        return "either"
    if atom[0] in "NO":
        return "donor" if atom[0] == "N" else "acceptor"
    if atom == "C" or f"{residue} {atom}" in _CARBONYLS:
        return "carbonyl"
    if atom == "CA" or f"{residue} {atom}" in _BESIDE_POLAR:
        return "beside polar"
    return "aromatic" if residue in ("PHE", "TYR", "TRP", "HIS") and atom != "CB" else "aliphatic"


_NAMES = list(_CLASSES)
_BRIDGED = _NAMES.index("bridged sulfur")
_CLASS_BY_SLOT = np.array(
    [
        [_NAMES.index(_class_of(residue, atom)) for atom in atoms] + [0] * (SLOTS - len(atoms))
        for residue, atoms in zip(RESIDUE_NAMES, ATOM_NAMES)
    ]
)
_radii, _apolar, _gives, _takes = np.array(list(_CLASSES.values())).T
_bonding = np.outer(_gives, _takes) + np.outer(_takes, _gives) > 0
CONTACT_SQUARED = np.where(_bonding, _HYDROGEN_BOND_LENGTH, np.add.outer(_radii, _radii)) ** 2
DEPTH = _WELL_DEPTH * np.where(_bonding, 0.5, np.outer(_apolar, _apolar))
CONTACT_SQUARED[_BRIDGED, _BRIDGED], DEPTH[_BRIDGED, _BRIDGED] = 2.0**2, 10.0


def atom_classes(types: np.ndarray, disulfides: np.ndarray | None = None) -> np.ndarray:
    """Shape (length, 14)."""
    classes = _CLASS_BY_SLOT[types]
    if disulfides is not None:
        classes[disulfides.ravel(), SG] = _BRIDGED
    return classes


@helper
def contact_cost(
    squared: float, contact: float, depth: float, stiffness: float
) -> tuple[float, float]:
    """The cost of a squared distance, and its slope in that square, with no root to take.

    Inside the squared `contact` distance it is a spring; the well fades from there to `REACH`.
    """
    overlap = max(contact - squared, 0.0)
    spring = stiffness * overlap / (4 * contact)
    width = REACH * REACH - contact
    near = min(max((REACH * REACH - squared) / width, 0.0), 1.0)
    cost = spring * overlap - depth * near * near * (3 - 2 * near)
    return cost, 6 * depth * near * (1 - near) / width - 2 * spring
