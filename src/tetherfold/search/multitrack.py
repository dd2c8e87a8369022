"""Align a target's profile and predicted tracks with a template's profile and observed tracks.

One network embeds each residue of the target, and another each of the template. A pair's score is
the product of their embeddings, and each residue also gives the cost of a gap beside it.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tetherfold.profiles.local_structure import LocalStructure
from tetherfold.profiles.network import Network
from tetherfold.protein.alignment import Alignment
from tetherfold.protein.alphabets import one_hot
from tetherfold.search.pair_hmm import most_accurate_pairs, posteriors

GAP_OUTPUTS = 2
_THRESHOLD = 0.2


def query_tracks(inputs: np.ndarray, predicted: LocalStructure) -> np.ndarray:
    return np.hstack([inputs, predicted.letters], dtype=np.float32)


def template_tracks(inputs: np.ndarray, letters: np.ndarray) -> np.ndarray:
    return np.hstack([inputs, one_hot(letters)], dtype=np.float32)


class MultitrackAligner:
    def __init__(self, query_network: Path, template_network: Path) -> None:
        self._embed_query, self._embed_template = Network(query_network), Network(template_network)

    def for_query(self, tracks: np.ndarray) -> Callable[[Alignment, np.ndarray], Alignment]:
        """A function that gives a hit new pairs, perhaps none, from its template's tracks."""
        query_gaps, ours = split_embedding(self._embed_query(tracks))

        def realign(hit: Alignment, template: np.ndarray) -> Alignment:
            template_gaps, theirs = split_embedding(self._embed_template(template))
            chances = posteriors(ours @ theirs.T, query_gaps, template_gaps).matched
            i, j = most_accurate_pairs(chances, _THRESHOLD).T
            return replace(hit, query_positions=i, template_positions=j, posteriors=chances[i, j])

        return realign


def split_embedding(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each residue's gap costs, and the vector that scores its pairs."""
    return rows[:, :GAP_OUTPUTS], rows[:, GAP_OUTPUTS:]
