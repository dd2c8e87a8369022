"""What decides a search's result."""

import math
from dataclasses import dataclass

from tetherfold.hashing import digest

SEARCH_VERSION = 1
"""Raise this when the same profiles would give other hits, as after refitting the prefilter."""


@dataclass(frozen=True)
class SearchSettings:
    max_evalue: float
    prefilter: bool
    mact: float

    @property
    def method(self) -> str:
        """Searches with the same method align any pair in the same way."""
        return digest(SEARCH_VERSION, self.prefilter, float(self.mact))

    def log_pvalue_limit(self, library_size: int) -> float:
        return math.log(self.max_evalue / library_size)
