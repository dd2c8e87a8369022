"""A chain as a file shows it: with a name, residue numbers and B-factors."""

import math
import string
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tetherfold.protein.chain import Chain
from tetherfold.protein.geometry import unit_vectors
from tetherfold.protein.residues import ATOM_NAMES, CA, C, O

CHAIN_NAMES = string.ascii_uppercase + string.ascii_lowercase + string.digits
MAX_ASSEMBLY = 10_000
TOO_LARGE = f"a model may have {len(CHAIN_NAMES)} chains and {MAX_ASSEMBLY:,} residues in all"


@dataclass(frozen=True, eq=False)
class LabelledChain:
    """A number and a B-factor for each position. A number may end in an insertion code."""

    chain: Chain
    label: str
    numbers: list[str]
    b_factors: np.ndarray

    @classmethod
    def of(cls, chain: Chain, label: str) -> "LabelledChain":
        return cls(chain, label, numbered_from(1, len(chain)), np.zeros(len(chain)))

    def residues(self) -> Iterator[tuple[int, list[tuple[str, list[float]]]]]:
        """Each position that has atoms, with their names and places."""
        chain = self.chain
        for position, (kind, places) in enumerate(zip(chain.types, chain.xyz.tolist())):
            atoms = list(zip(ATOM_NAMES[kind], places))
            if position == len(chain) - 1:
                atoms.append(("OXT", _terminal_oxygen(chain.xyz[-1]).tolist()))
            if atoms := [atom for atom in atoms if not math.isnan(atom[1][0])]:
                yield position, atoms


def numbered_from(first: int, length: int) -> list[str]:
    return list(map(str, range(first, first + length)))


def split_number(number: str) -> tuple[int, str]:
    digits = number.rstrip(string.ascii_letters)
    return int(digits), number[len(digits) :]


def completed_numbers(known: list[str | None]) -> list[str]:
    """Unknown ones count on from a neighbour; where that is taken, they get insertion codes."""
    first = next(k for k, number in enumerate(known) if number)
    numbers = numbered_from(split_number(known[first] or "")[0] - first, first)
    taken = {*numbers, *known}
    for number in known[first:]:
        if not number:
            last = split_number(numbers[-1])[0]
            choices = (f"{last + 1}", *(f"{last}{code}" for code in string.ascii_uppercase))
            beyond = max(split_number(other)[0] for other in taken if other) + 1
            number = next((choice for choice in choices if choice not in taken), str(beyond))
            taken.add(number)
        numbers.append(number)
    return numbers


def _terminal_oxygen(residue: np.ndarray) -> np.ndarray:
    """The carbonyl oxygen, turned half way round the CA-C bond."""
    axis, bond = unit_vectors(residue[C] - residue[CA]), residue[O] - residue[C]
    return residue[C] + 2 * (bond @ axis) * axis - bond
