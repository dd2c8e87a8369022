"""Costs on the distances between given pairs of atoms."""

import math
from functools import partial

import numpy as np

from tetherfold.compiled import helper, kernel
from tetherfold.modelling.minimiser import Term
from tetherfold.modelling.terms.splines import spline_weights
from tetherfold.protein.vectors import accumulate, dot, minus, point
from tetherfold.restraints.tables import LINEAR_BEYOND, BoundedDistances, DistanceMixtures

_SPACING = 0.2


def bounds_term(*tables: BoundedDistances) -> Term:
    table = BoundedDistances.joined(tables)
    atoms, lower, upper, stiffness, points = map(np.ascontiguousarray, vars(table).values())
    return partial(_bounds, atoms, lower, upper, stiffness, points)


def mixture_curves(table: DistanceMixtures) -> np.ndarray:
    """Each pair's cost on a grid, so that evaluating it is as quick for ten templates as for one."""
    return _tabulate(table.means, table.sigmas, table.weights, table.cutoff)


def curves_term(atoms: np.ndarray, curves: np.ndarray, rows: np.ndarray) -> Term:
    """Of these rows only."""
    return partial(_curves, atoms, curves, rows)


@kernel
def _bounds(
    pairs: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    stiffness: np.ndarray,
    points: np.ndarray,
    atoms: np.ndarray,
    gradient: np.ndarray,
    weight: float,
) -> float:
    cost = 0.0
    for k in range(len(pairs)):
        first, second = pairs[k, 0], pairs[k, 1]
        other = point(points, second) if second < 0 else point(atoms, second)
        between = minus(point(atoms, first), other)
        distance = math.sqrt(dot(between, between) + 1e-12)
        excess = distance - min(max(distance, lower[k]), upper[k])
        held = min(max(excess, -LINEAR_BEYOND), LINEAR_BEYOND)
        cost += stiffness[k] * held * (2 * excess - held)
        pull = 2 * weight * stiffness[k] * held / distance
        accumulate(gradient, first, between, pull)
        if second >= 0:
            accumulate(gradient, second, between, -pull)
    return weight * cost


@kernel
def _tabulate(
    means: np.ndarray, sigmas: np.ndarray, weights: np.ndarray, cutoff: float
) -> np.ndarray:
    """Knot k is at (k - 1) × spacing. The last four lie at or past the cutoff, and are zero."""
    last = round(cutoff / _SPACING) + 1
    curves = np.zeros((len(means), last + 4), np.float32)
    for pair in range(len(means)):
        at_cutoff = 0.0
        for knot in range(last, -1, -1):
            density = 1e-300
            for k in range(means.shape[1]):
                z = ((knot - 1) * _SPACING - means[pair, k]) / sigmas[pair, k]
                if weights[pair, k] > 0 and (z * z < 40 or density < 1e-8):
                    density += weights[pair, k] / sigmas[pair, k] * math.exp(-0.5 * z * z)
            if knot == last:
                at_cutoff = math.log(density)
            curves[pair, knot] = at_cutoff - math.log(density)
    return curves


@helper
def curve_at(curves: np.ndarray, row: int, distance: float) -> tuple[float, float]:
    """The cost and its slope."""
    place = distance / _SPACING
    if not place < curves.shape[1] - 4:
        return 0.0, 0.0
    knot = int(place)
    for_value, for_slope = spline_weights(place - knot)
    value = slope = 0.0
    for k in range(4):
        value += for_value[k] * curves[row, knot + k]
        slope += for_slope[k] * curves[row, knot + k]
    return value, slope / _SPACING


@kernel
def _curves(
    pairs: np.ndarray,
    curves: np.ndarray,
    rows: np.ndarray,
    atoms: np.ndarray,
    gradient: np.ndarray,
    weight: float,
) -> float:
    cost = 0.0
    for k in rows:
        between = minus(point(atoms, pairs[k, 0]), point(atoms, pairs[k, 1]))
        distance = math.sqrt(dot(between, between) + 1e-12)
        value, slope = curve_at(curves, k, distance)
        cost += value
        accumulate(gradient, pairs[k, 0], between, weight * slope / distance)
        accumulate(gradient, pairs[k, 1], between, -weight * slope / distance)
    return weight * cost
