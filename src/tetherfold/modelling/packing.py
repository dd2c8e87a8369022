"""Choose side-chain rotamers on a fixed backbone."""

import math

import numpy as np

from tetherfold.compiled import kernel
from tetherfold.modelling.conformation import Kinematics, measure_torsions
from tetherfold.modelling.stereochemistry import ROTAMER_BINS, Stereochemistry, angle_bins
from tetherfold.modelling.terms.atom_classes import CONTACT_SQUARED, DEPTH, REACH, contact_cost
from tetherfold.modelling.terms.nonbonded import contact_scale
from tetherfold.modelling.topology import CHI_COUNTS, TORSION_SLOTS
from tetherfold.protein.geometry import backbone_torsions, beta_carbons, distances
from tetherfold.protein.residues import ATOM_COUNTS, CA, CB, CYS, SLOTS
from tetherfold.protein.vectors import point, squared_distance, store
from tetherfold.restraints.tables import AngularMixtures

_COST_WINDOW = 5.0
_INHERITED_BONUS = 1.5
_INHERITED_SPREAD = 0.17
_STIFFNESS = 2.0
_TEMPERATURES = np.geomspace(2.0, 0.05, 12)
_BRIDGE_CB, _CLUSTER_CB = 4.7, 6.0


def find_disulfides(types: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Pairs of cysteines close enough to bond. Three or more together more likely bind a metal."""
    cysteines = np.flatnonzero(types == CYS)
    betas = beta_carbons(xyz[cysteines])
    apart = distances(betas[:, None], betas) + np.diag(np.full(len(betas), np.inf))
    pairs = [
        (cysteines[a], cysteines[b])
        for a, b in np.argwhere(np.triu(apart < _BRIDGE_CB))
        if apart[a].argmin() == b and apart[b].argmin() == a and cysteines[b] - cysteines[a] > 2
        if not (np.maximum(apart[a], apart[b]) < _CLUSTER_CB).any()
    ]
    return np.array(pairs, dtype=int).reshape(-1, 2)


def pack(
    types: np.ndarray,
    xyz: np.ndarray,
    classes: np.ndarray,
    inherited: np.ndarray,
    stereochemistry: Stereochemistry,
    random: np.random.Generator,
    movable: np.ndarray | None = None,
) -> tuple[np.ndarray, AngularMixtures]:
    """All atoms, and restraints that hold each χ in its well.

    `inherited` has a template's χ1 to χ4 for conserved residues, else NaN; they are favoured.
    Residues that are not `movable` keep the side chains they have.
    """
    phi_psi = np.nan_to_num(backbone_torsions(xyz)[:, :2], nan=-1.2)
    free = measure_torsions(types, xyz)
    options = []
    for i, (kind, (phi, psi)) in enumerate(zip(types, angle_bins(phi_psi, ROTAMER_BINS))):
        if movable is not None and not movable[i]:
            options.append(np.array([[i, 0, *free[i, 1:], *[_INHERITED_SPREAD] * 4]]))
            continue
        library = stereochemistry.rotamers[kind]
        costs = library.costs[:, phi, psi] - library.costs[:, phi, psi].min()
        table = np.column_stack([np.full(len(costs), i), costs, library.chis, library.spreads])
        options.append(table[costs < _COST_WINDOW])
        if CHI_COUNTS[kind] and not np.isnan(inherited[i, : CHI_COUNTS[kind]]).any():
            options.append(
                np.array([[i, -_INHERITED_BONUS, *inherited[i], *[_INHERITED_SPREAD] * 4]])
            )
    owners, costs, chis, spreads = np.split(np.vstack(options), [1, 2, 6], axis=1)
    owners = owners.ravel().astype(int)

    kinematics = Kinematics.of(types[owners], stereochemistry.offsets, side_chains=True)
    rotamers = kinematics.atoms(
        kinematics.variables(xyz[owners], np.hstack([free[owners, :1], chis]))
    )
    starts = np.searchsorted(owners, np.arange(len(types) + 1))
    extents = np.maximum.reduceat(
        np.nanmax(distances(rotamers, rotamers[:, CA, None]), axis=1), starts[:-1]
    )
    noise = random.gumbel(size=(len(_TEMPERATURES), len(owners))) * _TEMPERATURES[:, None]
    chosen = _anneal(types, classes, rotamers, starts, extents, costs.ravel() - noise)

    residues, chi = np.nonzero(np.arange(4) < CHI_COUNTS[types, None])
    means = chis[chosen][residues, chi, None]
    concentrations = spreads[chosen][residues, chi, None].clip(min=0.12) ** -2
    corners = residues[:, None] * SLOTS + TORSION_SLOTS[types[residues], chi + 1]
    return rotamers[chosen], AngularMixtures(corners, means, concentrations, np.ones_like(means))


@kernel
def _anneal(
    types: np.ndarray,
    classes: np.ndarray,
    rotamers: np.ndarray,
    starts: np.ndarray,
    extents: np.ndarray,
    noisy_costs: np.ndarray,
) -> np.ndarray:
    """Sweep the residues, each taking its best rotamer; Gumbel noise makes that a Boltzmann draw.

    In the first sweep, the side chains that are not yet chosen are absent.
    """
    length = len(types)
    chosen = starts[:-1].copy()
    near, who = np.empty((length * SLOTS, 3)), np.empty((length * SLOTS, 2), np.int64)
    for sweep in range(len(noisy_costs)):
        for i in range(length):
            if starts[i + 1] - starts[i] == 1:
                continue
            centre, reach, count = point(rotamers[starts[i]], CA), extents[i] + REACH, 0
            for j in range(length):
                atoms = rotamers[chosen[j]]
                if squared_distance(centre, point(atoms, CA)) < (reach + extents[j]) ** 2:
                    placed = j < i or (j > i and sweep > 0)
                    for b in range(min(ATOM_COUNTS[types[j]], SLOTS if placed else CB + 1)):
                        if squared_distance(centre, point(atoms, b)) < reach * reach:
                            store(near, count, point(atoms, b))
                            who[count, 0], who[count, 1] = j, b
                            count += 1
            best = math.inf
            for option in range(starts[i], starts[i + 1]):
                cost = noisy_costs[sweep, option]
                for a in range(CB + 1, ATOM_COUNTS[types[i]]):
                    atom = point(rotamers[option], a)
                    for k in range(count):
                        squared = squared_distance(atom, point(near, k))
                        if squared < REACH * REACH:
                            j, b = who[k, 0], who[k, 1]
                            scale = (
                                contact_scale(types, i, a, j, b)
                                if i < j
                                else contact_scale(types, j, b, i, a)
                            )
                            if scale > 0:
                                pair = classes[i, a], classes[j, b]
                                depth = DEPTH[pair] * (abs(j - i) > 1)
                                cost += contact_cost(
                                    squared, scale * CONTACT_SQUARED[pair], depth, _STIFFNESS
                                )[0]
                if cost < best:
                    best, chosen[i] = cost, option
    return chosen
