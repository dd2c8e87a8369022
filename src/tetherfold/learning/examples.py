"""Library chains as training examples, with profiles made shallow and residues lost."""

import numpy as np

from tetherfold.library.store import Library
from tetherfold.profiles.local_structure import FREQUENCIES, GAPS, RESIDUE, profile_inputs

Example = tuple[np.ndarray, np.ndarray]


def example_of(library: Library, name: str) -> Example:
    """A chain's inputs, in half precision to fit a library in memory, and its observed letters."""
    return profile_inputs(library.searched_profile(name)).astype(np.float16), library.letters(name)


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


def missing_stretches(length: int, random: np.random.Generator) -> np.ndarray:
    """Which residues a crystal might lack: a few loops, and perhaps an end."""
    lost = np.zeros(length, bool)
    for start in random.integers(-10, length, random.integers(1, 3 + length // 150)):
        lost[max(start, 0) : max(start + random.integers(2, 16), 0)] = True
    return lost
