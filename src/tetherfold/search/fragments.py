"""Fragfinder: for each window of a target, the library's best gapless matches on three tracks."""

from dataclasses import dataclass

import numpy as np

from tetherfold.compiled import kernel
from tetherfold.library.store import Library
from tetherfold.profiles.column_states import shipped_states
from tetherfold.profiles.local_structure import LocalStructure
from tetherfold.protein.alphabets import ALPHABETS, UNOBSERVED
from tetherfold.protein.profile import Profile
from tetherfold.search.prefilter import state_scores
from tetherfold.search.simd import LANES, add, filled, largest, load, load_at, maximum, store

_TRACKS = "str2", "cb_burial"
_TRACK_WEIGHT = 0.4  # beside the profile's 1, as in SAM-T04
_UNITS_PER_BIT = 4
_LOWEST = -128
_BURIAL_LETTERS = len(ALPHABETS["cb_burial"])
_BREAK = len(ALPHABETS["str2"]) * _BURIAL_LETTERS


@dataclass(frozen=True)
class Fragment:
    chain: str
    start: int
    bits: float


class Fragfinder:
    """Searches the best structure of each distinct sequence."""

    def __init__(self, library: Library) -> None:
        self._names = library.sequences["chain"].to_list()
        states = [library.track("states", name) for name in library.sequences["profile_of"]]
        letters = np.concatenate([library.letters(name) for name in self._names])
        str2, burial, bystroff = (
            letters[:, list(ALPHABETS).index(a)] for a in (*_TRACKS, "bystroff")
        )
        # Residues at ends and breaks have no φ or no ψ, and no fragment holds one.
        usable = (bystroff != UNOBSERVED) & (str2 != UNOBSERVED)
        self._structure = np.where(usable, str2 * _BURIAL_LETTERS + burial, _BREAK).astype(np.uint8)
        self._states = np.concatenate(states)
        self._starts = np.cumsum([0, *map(len, states)])
        counts = 1 + np.bincount(self._structure, minlength=_BREAK)[:_BREAK].reshape(
            -1, _BURIAL_LETTERS
        )
        self._backgrounds = counts.sum(axis=1) / counts.sum(), counts.sum(axis=0) / counts.sum()

    def find(
        self, query: Profile, predicted: LocalStructure, size: int, count: int
    ) -> list[list[Fragment]]:
        """For each start, up to `count` fragments, best first. The query must have its pseudocounts."""
        str2, burial = (
            np.log2(predicted[track].T / background[:, None] + 1e-6)
            for track, background in zip(_TRACKS, self._backgrounds)
        )
        structure = _TRACK_WEIGHT * (str2[:, None] + burial).reshape(_BREAK, -1)
        windows = max(len(query) - size + 1, 0)
        by_state, by_structure = (
            _as_bytes(bits) for bits in (state_scores(query, shipped_states()), structure)
        )
        keys = _best_windows(
            by_state, by_structure, self._states, self._structure, windows, size, count
        )
        scores, places = np.divmod(np.sort(keys, axis=1)[:, ::-1][:, :count], len(self._states))
        chains = np.searchsorted(self._starts, places, side="right") - 1
        columns = chains.tolist(), (places - self._starts[chains]).tolist(), scores.tolist()
        return [
            [
                Fragment(self._names[chain], start, (score + _LOWEST) / _UNITS_PER_BIT)
                for chain, start, score in zip(*rows)
                if score > 0
            ]
            for rows in zip(*columns)
        ]


def _as_bytes(bits: np.ndarray) -> np.ndarray:
    """With room to load a whole vector from any position."""
    return np.pad(np.rint(_UNITS_PER_BIT * bits).clip(-30, 30), ((0, 0), (0, LANES))).astype(
        np.int8, order="C"
    )


@kernel
def _best_windows(
    by_state: np.ndarray,
    by_structure: np.ndarray,
    states: np.ndarray,
    structure: np.ndarray,
    windows: int,
    size: int,
    count: int,
) -> np.ndarray:
    """Per query window, keys of score and place that include the best `count`; the rest are 0."""
    vectors, width = (windows + LANES - 1) // LANES, by_state.shape[1]
    keys, found = np.zeros((windows, 2 * count), np.int64), np.zeros(windows, np.int64)
    # A window's handicap is minus the score to beat. Lanes past the last window never beat theirs.
    handicaps, sums = np.full(vectors * LANES, _LOWEST, np.int8), np.empty(vectors * LANES, np.int8)
    handicaps[:windows] = 127
    unbroken = 0
    for end in range(len(states)):
        unbroken = 0 if structure[end] == _BREAK else unbroken + 1
        if unbroken < size:
            continue
        start, lead = end - size + 1, filled(_LOWEST)
        for vector in range(vectors):
            total = filled(0)
            for k in range(size):
                along = vector * LANES + k
                first = load_at(by_state, np.int64(states[start + k]) * width + along)
                total = add(
                    total,
                    add(
                        first, load_at(by_structure, np.int64(structure[start + k]) * width + along)
                    ),
                )
            store(sums, vector, total)
            lead = maximum(lead, add(total, load(handicaps, vector)))
        if largest(lead) > 0:
            for window in range(windows):
                if sums[window] + handicaps[window] > 0:
                    keys[window, found[window]] = (sums[window] - _LOWEST) * len(states) + start
                    found[window] += 1
                    if found[window] == 2 * count:
                        handicaps[window] = -(
                            _keep_best(keys[window], count, len(states)) + _LOWEST
                        )
                        found[window] = count
    return keys


@kernel
def _keep_best(keys: np.ndarray, count: int, places: int) -> int:
    """Move the best keys to the front, clear the others, and return the lowest score kept."""
    tally = np.zeros(256, np.int64)
    for key in keys:
        tally[key // places] += 1
    lowest, ties = 255, count
    while tally[lowest] < ties:
        lowest, ties = lowest - 1, ties - tally[lowest]
    kept = 0
    for k in range(len(keys)):
        key, keys[k] = keys[k], 0
        if key // places > lowest or (key // places == lowest and ties > 0):
            ties -= key // places == lowest
            keys[kept] = key
            kept += 1
    return lowest
