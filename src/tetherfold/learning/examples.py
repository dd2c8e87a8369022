"""Library chains as training examples: families to hold out, and profiles made shallow."""

import math
from contextlib import closing

import numpy as np

from tetherfold.library.store import Library
from tetherfold.profiles.local_structure import FREQUENCIES, GAPS, RESIDUE, profile_inputs
from tetherfold.search.searcher import Searcher
from tetherfold.settings import SearchSettings

Example = tuple[np.ndarray, np.ndarray]
_FAMILY_EVALUE = 1e-3
_HELD_OUT_SHARE = 0.05
_LARGEST_FAMILY = 0.1  # of all that is held out


def example_of(library: Library, name: str) -> Example:
    """A chain's inputs, in half precision to fit a library in memory, and its observed letters."""
    return profile_inputs(library.searched_profile(name)).astype(np.float16), library.letters(name)


def held_out_families(library: Library) -> list[list[str]]:
    """A twentieth of the sequences, as families: a chain, in hash order, and all its hits.

    A family's first member is the one that was searched, so it has no hit among the rest of the
    library. A family too large to leave room for others is passed over.
    """
    room = math.ceil(_HELD_OUT_SHARE * len(library.sequences))
    families, taken = [], set[str]()
    ordered = library.sequences.sort("sequence_digest")["chain"]
    with closing(Searcher(library, SearchSettings(_FAMILY_EVALUE, True, 0.35))) as searcher:
        for name in ordered:
            if len(taken) >= room:
                break
            if name not in taken:
                hits = {
                    hit.alignment.template
                    for hit in searcher.search(library.searched_profile(name))
                }
                if len(hits) <= max(_LARGEST_FAMILY * room, 15):
                    families.append([name, *sorted(hits - taken - {name})])
                    taken.update(families[-1])
    return families


def thinned(inputs: np.ndarray, rows: int | None, random: np.random.Generator) -> np.ndarray:
    """The inputs as if the alignment had only this many rows, drawn from the profile."""
    if rows is None:
        return inputs
    inputs = inputs.astype(np.float32)
    own, frequencies = inputs[:, RESIDUE], inputs[:, FREQUENCIES].astype(float)
    likeness = random.uniform(0, 0.6)  # a few relatives are often close ones
    drawn_from = likeness * own + (1 - likeness) * frequencies
    counts = own + random.multinomial(rows - 1, drawn_from / drawn_from.sum(axis=1, keepdims=True))
    known = own.any(axis=1)
    inputs[known, FREQUENCIES] = counts[known] / rows
    inputs[:, GAPS] *= rows > 1
    return inputs


def random_depth(random: np.random.Generator, whole: float) -> int | None:
    """The whole profile with this chance; otherwise one row, or a few, equally often."""
    if random.random() < whole:
        return None
    return 1 if random.random() < 0.5 else int(np.exp(random.uniform(0.7, 3)))
