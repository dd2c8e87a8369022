"""CASP's format for predicted contacts."""

import textwrap

import numpy as np

_MOST_PER_RESIDUE = 10


def format_rr(name: str, sequence: str, pairs: np.ndarray, chances: np.ndarray) -> str:
    """The pairs, counted from 0, must come likeliest first."""
    header = [
        "PFRMAT RR",
        f"TARGET {name}",
        "AUTHOR tetherfold",
        "METHOD tetherfold predict",
        "MODEL 1",
    ]
    rows = zip((pairs + 1).tolist(), chances[: _MOST_PER_RESIDUE * len(sequence)])
    lines = (f"{i} {j} 0 8 {chance:.4f}" for (i, j), chance in rows)
    return "\n".join([*header, *textwrap.wrap(sequence, 50), *lines, "END\n"])
