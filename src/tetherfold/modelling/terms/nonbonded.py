"""Contacts between heavy atoms, and backbone hydrogen bonds, over one list of neighbours."""

import math

import numpy as np

from tetherfold.compiled import helper, kernel
from tetherfold.modelling.terms.atom_classes import CONTACT_SQUARED, DEPTH, REACH, contact_cost
from tetherfold.modelling.topology import BONDS_APART, C_N_LENGTH, N_CA_LENGTH
from tetherfold.protein.geometry import C_O_LENGTH
from tetherfold.protein.residues import CA, CB, PRO, SLOTS, C, N, O
from tetherfold.protein.vectors import accumulate, dot, minus, plus, point, scaled, squared_distance

_SKIN = 1.2
_BOND_LENGTH, _BOND_WIDTH = 1.95, 1.0  # from the hydrogen to the oxygen


class Nonbonded:
    """`contacts` and `hydrogen_bonds` are terms, and `stiffness` sets the repulsion of the first."""

    def __init__(
        self, types: np.ndarray, atom_counts: np.ndarray, classes: np.ndarray, stiffness: float
    ) -> None:
        self._residues = types, atom_counts, classes
        self._listed_at = np.full((len(types) * SLOTS, 3), np.inf)
        self._stiffness = float(stiffness)

    def contacts(self, atoms: np.ndarray, gradient: np.ndarray, weight: float) -> float:
        self._refresh(atoms)
        return _contacts(self._pairs, self._parameters, self._stiffness, atoms, gradient, weight)

    def hydrogen_bonds(self, atoms: np.ndarray, gradient: np.ndarray, weight: float) -> float:
        self._refresh(atoms)
        return _hydrogen_bonds(self._polar_pairs, atoms, gradient, weight)

    def _refresh(self, atoms: np.ndarray) -> None:
        if _has_moved(atoms, self._listed_at):
            self._pairs, self._parameters, self._polar_pairs = _neighbours(*self._residues, atoms)
            self._listed_at = atoms.copy()


@kernel
def _has_moved(atoms: np.ndarray, before: np.ndarray) -> bool:
    moved = False
    for k in range(len(atoms)):
        moved |= squared_distance(point(atoms, k), point(before, k)) > (_SKIN / 2) ** 2
    return moved


@helper
def contact_scale(types: np.ndarray, i: int, a: int, j: int, b: int) -> float:
    """What the squared contact distance is multiplied by, for slots a and b of residues i ≤ j."""
    if j - i > 1:
        return 1.0
    if i == j:
        bonds = BONDS_APART[types[i], a, b] if a <= O and b > CB else 0
    else:
        bonds = BONDS_APART[types[i], a, C] + 1 + BONDS_APART[types[j], N, b]
    return 0.0 if bonds < 4 else 0.8 if bonds == 4 else 0.9


@helper
def residue_radii(counts: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """How far each residue's atoms reach from its CA."""
    radii = np.zeros(len(counts))
    for i in range(len(counts)):
        for slot in range(counts[i]):
            squared = squared_distance(point(atoms, i * SLOTS + slot), point(atoms, i * SLOTS + CA))
            radii[i] = max(radii[i], math.sqrt(squared))
    return radii


@kernel
def _neighbours(
    types: np.ndarray, counts: np.ndarray, classes: np.ndarray, atoms: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    reach, radii = REACH + _SKIN, residue_radii(counts, atoms)
    room = 64 * len(atoms)  # only a collapsed chain fills this, and it repels without the rest
    pairs, parameters = np.empty((room, 2), np.uint32), np.empty((room, 2), np.float32)
    polar = np.empty((room // 16, 2), np.int64)
    count = polar_count = 0
    for i in range(len(types)):
        for j in range(i, len(types)):
            centre = point(atoms, j * SLOTS + CA)
            if (
                squared_distance(point(atoms, i * SLOTS + CA), centre)
                > (reach + radii[i] + radii[j]) ** 2
            ):
                continue
            for a in range(counts[i]):
                first = point(atoms, i * SLOTS + a)
                if squared_distance(first, centre) > (reach + radii[j]) ** 2:
                    continue
                for b in range(counts[j]):
                    squared = squared_distance(first, point(atoms, j * SLOTS + b))
                    if squared > reach * reach or count == room:
                        continue
                    contact = CONTACT_SQUARED[classes[i, a], classes[j, b]] * contact_scale(
                        types, i, a, j, b
                    )
                    if contact > 0:
                        pairs[count, 0], pairs[count, 1] = i * SLOTS + a, j * SLOTS + b
                        parameters[count, 0] = contact
                        parameters[count, 1] = DEPTH[classes[i, a], classes[j, b]] * (j - i > 1)
                        count += 1
                    if (
                        j - i > 2
                        and min(a, b) == N
                        and max(a, b) == O
                        and squared < (4 + _SKIN) ** 2
                    ):
                        donor, acceptor = (i, j) if a == N else (j, i)
                        if donor > 0 and types[donor] != PRO and polar_count < len(polar):
                            polar[polar_count, 0], polar[polar_count, 1] = (
                                donor * SLOTS,
                                acceptor * SLOTS,
                            )
                            polar_count += 1
    return pairs[:count], parameters[:count], polar[:polar_count]


@kernel
def _contacts(
    pairs: np.ndarray,
    parameters: np.ndarray,
    stiffness: float,
    atoms: np.ndarray,
    gradient: np.ndarray,
    weight: float,
) -> float:
    cost = 0.0
    for k in range(len(pairs)):
        between = minus(point(atoms, pairs[k, 0]), point(atoms, pairs[k, 1]))
        value, slope = contact_cost(
            dot(between, between), parameters[k, 0], parameters[k, 1], stiffness
        )
        cost += value
        accumulate(gradient, pairs[k, 0], between, 2 * weight * slope)
        accumulate(gradient, pairs[k, 1], between, -2 * weight * slope)
    return weight * cost


@kernel
def _hydrogen_bonds(
    pairs: np.ndarray, atoms: np.ndarray, gradient: np.ndarray, weight: float
) -> float:
    """-1 for a straight bond of ideal length, fading with each of its length and two angles."""
    cost = 0.0
    for k in range(len(pairs)):
        donor, acceptor = pairs[k, 0], pairs[k, 1]
        n, o = point(atoms, donor + N), point(atoms, acceptor + O)
        # N's bonds are 120° apart, so their unit vectors add up to the N-H bond.
        n_h = plus(
            scaled(minus(n, point(atoms, donor - SLOTS + C)), 1 / C_N_LENGTH),
            scaled(minus(n, point(atoms, donor + CA)), 1 / N_CA_LENGTH),
        )
        o_c = scaled(minus(point(atoms, acceptor + C), o), 1 / C_O_LENGTH)
        h_o = minus(o, plus(n, n_h))
        length = math.sqrt(dot(h_o, h_o) + 1e-12)
        along, stretch = scaled(h_o, 1 / length), (length - _BOND_LENGTH) / _BOND_WIDTH
        at_h, at_o = dot(n_h, along), dot(o_c, along)
        ramp = min((at_o + 0.2) / 0.8, 1.0)
        if abs(stretch) >= 1 or at_h <= 0 or ramp <= 0:
            continue
        radial, straight, facing = (1 - stretch**2) ** 2, at_h**2, ramp * ramp * (3 - 2 * ramp)
        cost -= radial * straight * facing
        by_length = weight * 4 * stretch * (1 - stretch**2) / _BOND_WIDTH * straight * facing
        by_h = -weight * 2 * at_h * radial * facing
        by_o = -weight * 6 * ramp * (1 - ramp) / 0.8 * radial * straight
        on_h_o = plus(
            scaled(along, by_length - (by_h * at_h + by_o * at_o) / length),
            plus(scaled(n_h, by_h / length), scaled(o_c, by_o / length)),
        )
        on_n_h = minus(scaled(along, by_h), on_h_o)
        accumulate(gradient, acceptor + O, minus(on_h_o, scaled(along, by_o / C_O_LENGTH)), 1.0)
        accumulate(gradient, acceptor + C, along, by_o / C_O_LENGTH)
        accumulate(
            gradient,
            donor + N,
            minus(scaled(on_n_h, 1 / C_N_LENGTH + 1 / N_CA_LENGTH), on_h_o),
            1.0,
        )
        accumulate(gradient, donor - SLOTS + C, on_n_h, -1 / C_N_LENGTH)
        accumulate(gradient, donor + CA, on_n_h, -1 / N_CA_LENGTH)
    return weight * cost
