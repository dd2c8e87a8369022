"""Build every residue that no template gives, and bridge every break in the chain."""

from dataclasses import dataclass

import numpy as np

from tetherfold.modelling.loop_search import ATOMS, OMEGA, PHI, PSI, Stretch, anneal
from tetherfold.modelling.threading import gaps
from tetherfold.protein.geometry import backbone_torsions, beta_carbons, distances, torsions
from tetherfold.protein.residues import CA, CB, GLY, PRO, SLOTS, C, N, O, encode

_LONGEST_LOOP = 16
_CHUNK = 8
_SPAN_PER_RESIDUE = 2.7  # a relaxed loop's; a fully stretched chain spans 3.5 Å a residue
_MIN_LOOP = 3
_RUNS = 12
_STEPS_PER_RESIDUE = 20
_CONSENSUS_TEMPERATURE = 3.0
_RADII = np.array([1.5, 2.0, 1.65, 1.4, 2.1])
_APOLAR = np.ones(21)
_APOLAR[encode("CFILMVWY")], _APOLAR[encode("DEKNQS")] = 2.0, 0.6


@dataclass(frozen=True, eq=False)
class LoopBuilder:
    """`maps` is each residue's -ln P(φ, ψ); `curves` are the weighted costs of `restrained` atoms."""

    types: np.ndarray
    cis: np.ndarray
    maps: np.ndarray
    restrained: np.ndarray
    curves: np.ndarray
    random: np.random.Generator

    def complete(self, xyz: np.ndarray) -> np.ndarray:
        guide, xyz = xyz, xyz.copy()
        for gap in gaps(guide):
            xyz[slice(*_widened(xyz, *gap))] = np.nan
        # Short loops have the fewest ways to go, so they choose first; the ends go last.
        for first, stop in sorted(
            gaps(xyz), key=lambda g: (g[0] == 0 or g[1] == len(xyz), g[1] - g[0])
        ):
            while first == 0 and stop > 0:
                self._build(xyz, guide, max(stop - _CHUNK, 0), stop)
                stop = max(stop - _CHUNK, 0)
            while first < stop:
                closes = stop < len(xyz) and stop - first <= _LONGEST_LOOP
                reached = stop if closes else min(first + _CHUNK, stop)
                self._build(xyz, guide, first, reached, stop if reached < stop < len(xyz) else None)
                first = reached
        return xyz

    def _build(
        self, xyz: np.ndarray, guide: np.ndarray, first: int, stop: int, towards: int | None = None
    ) -> None:
        stretch = self._stretch(xyz, guide, first, stop, towards)
        size = len(stretch.torsions)
        results, costs = np.empty((_RUNS, size, ATOMS, 3)), np.empty(_RUNS)
        anneal(stretch, self.random.random((_RUNS, _STEPS_PER_RESIDUE * size, 8)), results, costs)
        # The cost is too crude to pick the right loop, so take a good one that others lie near.
        traces = results[:, 1:-1, CA]
        closeness = (1 / (1 + distances(traces[:, None], traces) ** 2 / 4)).mean(axis=2)
        likelihoods = np.exp((costs.min() - costs) / _CONSENSUS_TEMPERATURE)
        xyz[first:stop, :ATOMS] = results[
            np.argmax(closeness @ likelihoods * likelihoods**0.2), 1:-1
        ]

    def _stretch(
        self, xyz: np.ndarray, guide: np.ndarray, first: int, stop: int, towards: int | None
    ) -> Stretch:
        positions = np.arange(first - 1, stop + 1)
        members = positions.clip(0, len(xyz) - 1)
        stems = np.where((positions == members)[[0, -1], None, None], xyz[members[[0, -1]]], np.nan)

        start = backbone_torsions(guide[max(first - 2, 0) : stop + 2])[members - max(first - 2, 0)]
        start[:, OMEGA] = np.where(self.cis[members], 0, np.pi)
        for end, stem in zip((0, -1), stems):
            start[end, PSI] = np.nan_to_num(torsions(*stem[[N, CA, C, O]]) + np.pi, nan=2.4)
            start[end, PHI] = np.nan_to_num(start[end, PHI], nan=-1.15)
        maps = self.maps[members]
        cumulative = np.exp(-maps).reshape(len(maps), -1).cumsum(axis=1)

        built = ~np.isnan(xyz[:, CA, 0])
        from_stems = distances(xyz[:, CA, None], stems[:, CA])
        span = 3.3 * (stop - first + 1)
        in_reach = (from_stems.sum(axis=1) < span + 16) | (
            np.isnan(stems).all(axis=(1, 2)).any() & (np.fmin(*from_stems.T) < span + 8)
        )
        in_reach[members] = False

        ours = (self.restrained // SLOTS >= first) & (self.restrained // SLOTS < stop)
        rows, sides = np.nonzero(ours & built[self.restrained[:, ::-1] // SLOTS])
        residues, slots = np.divmod(self.restrained[rows, sides], SLOTS)
        leash = (
            [0, 0, 0, np.inf]
            if towards is None
            else [*xyz[towards, CA], 4 + 1.5 * (towards - stop)]
        )
        return Stretch(
            stems=stems[:, : C + 1].copy(),
            torsions=start,
            maps=maps,
            cumulative=cumulative / cumulative[:, -1:],
            radii=_radii(self.types[members]),
            apolar=_APOLAR[self.types[members]],
            guide=guide[members, CA],
            leash=np.array(leash, dtype=float),
            surroundings=_surroundings(self.types[in_reach], xyz[in_reach]),
            restrained=np.column_stack([residues - first + 1, slots, rows]),
            partners=xyz.reshape(-1, 3)[self.restrained[rows, 1 - sides]],
            curves=self.curves,
        )


def _radii(types: np.ndarray) -> np.ndarray:
    radii = np.tile(_RADII, (len(types), 1))
    radii[types == GLY, CB] = 0
    return radii


def _surroundings(types: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    atoms = np.zeros((len(types), ATOMS, 6))
    atoms[:, :CB, :3], atoms[:, CB, :3], atoms[..., 3] = (
        xyz[:, :CB],
        beta_carbons(xyz),
        _radii(types),
    )
    atoms[:, CB, 4], atoms[:, N, 5], atoms[:, O, 5] = _APOLAR[types], types != PRO, -1
    return atoms.reshape(-1, 6).T.copy()


def _widened(xyz: np.ndarray, first: int, stop: int) -> tuple[int, int]:
    """Give up residues on the side that helps more, until a loop can span the gap with ease."""
    ca, length = xyz[:, CA], len(xyz)
    unbuilt = np.isnan(ca[:, 0])
    while True:
        while first > 0 and unbuilt[first - 1]:
            first -= 1
        while stop < length and unbuilt[stop]:
            stop += 1
        if first == 0 or stop == length:
            return first, stop
        if stop - first >= _MIN_LOOP and distances(ca[first - 1], ca[stop]) <= _SPAN_PER_RESIDUE * (
            stop - first + 1
        ):
            return first, stop
        left = distances(ca[max(first - 2, 0)], ca[stop])
        right = distances(ca[first - 1], ca[min(stop + 1, length - 1)])
        first, stop = (first, stop + 1) if right < left else (first - 1, stop)
