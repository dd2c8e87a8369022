"""A short stretch of a library chain."""

from typing import NamedTuple

import numpy as np


class BackboneFragment(NamedTuple):
    """`torsions` has a row of φ, ψ and the following ω for each residue, in radians."""

    chain: str
    start: int
    sequence: str
    dssp: str
    torsions: np.ndarray
