"""The chains of a library that no network is trained on."""

import json
import math
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tetherfold.library.store import Library
from tetherfold.search.searcher import Searcher
from tetherfold.settings import SearchSettings

FILE_NAME = "held_out.json"
_FAMILY_EVALUE = 1e-3
_HELD_OUT_SHARE, _TUNING_SHARE = 0.05, 0.035
_LARGEST_FAMILY = 0.1  # of all that is held out


@dataclass(frozen=True)
class HeldOut:
    """Whole `families` measure how a network generalises. Single `chains` are the tuning set.

    Those are the sequences that hash lowest, as are the ones that the σ table holds out.
    """

    families: list[list[str]]
    chains: list[str]

    @classmethod
    def choose(cls, library: Library) -> "HeldOut":
        ordered = library.sequences.sort("sequence_digest")["chain"].to_list()
        return cls(_families(library, ordered), ordered[: round(_TUNING_SHARE * len(ordered))])

    @classmethod
    def read(cls, path: Path) -> "HeldOut":
        return cls(**json.loads(path.read_bytes()))

    @cached_property
    def names(self) -> set[str]:
        return set(self.chains).union(*self.families)


def _families(library: Library, ordered: list[str]) -> list[list[str]]:
    """A twentieth of the sequences, as families: a chain, in hash order, and all its hits.

    A family's first member is the one that was searched, so it has no hit among the rest of the
    library. A family too large to leave room for others is passed over.
    """
    room = math.ceil(_HELD_OUT_SHARE * len(library.sequences))
    families, taken = [], set[str]()
    numbers = {name: number for number, name in enumerate(library.sequences["chain"])}
    with closing(Searcher(library, SearchSettings(_FAMILY_EVALUE, True, 0.35, False))) as searcher:
        for name in ordered:
            if len(taken) >= room:
                break
            if name not in taken:
                hits = {
                    hit.alignment.template for hit in searcher.search(searcher.query(numbers[name]))
                }
                if len(hits) <= max(_LARGEST_FAMILY * room, 15):
                    families.append([name, *sorted(hits - taken - {name})])
                    taken.update(families[-1])
    return families
