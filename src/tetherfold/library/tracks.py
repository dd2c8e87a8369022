"""What is derived from each chain. Tracks are stored in groups, each under a name that changes with
whatever it depends on, so a new version works out only the groups that it lacks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from tetherfold.profiles import embedding
from tetherfold.profiles.column_states import shipped_states
from tetherfold.profiles.local_structure import profile_inputs
from tetherfold.protein.alphabets import ALPHABETS, observed_letters
from tetherfold.protein.burial import burial
from tetherfold.protein.chain import Chain
from tetherfold.protein.dssp import secondary_structure
from tetherfold.protein.geometry import backbone_torsions
from tetherfold.protein.profile import Profile

_BYTES = pa.list_(pa.uint8())
Earlier = Callable[[str], np.ndarray]
"""Gives the chain's tracks of an earlier group."""


@dataclass(frozen=True, eq=False)
class Group:
    file_name: str
    schema: pa.Schema
    derive: Callable[[Chain, Profile, Earlier], tuple[Any, ...]]


def _alphabets(chain: Chain, profile: Profile, _: Earlier) -> tuple[Any, ...]:
    letters, states = observed_letters(chain).ravel(), shipped_states().of(profile)
    return secondary_structure(chain), burial(chain.xyz), letters, states


def _backbone(chain: Chain, *_: object) -> tuple[Any, ...]:
    """Each residue's type; and its φ, ψ and following ω."""
    torsions = backbone_torsions(chain.xyz).astype(np.float32)
    torsions[:, 2] = np.roll(torsions[:, 2], -1)
    return chain.types.astype(np.uint8), torsions.ravel()


def _learned(chain: Chain, profile: Profile, earlier: Earlier) -> tuple[Any, ...]:
    letters = earlier("letters").reshape(-1, len(ALPHABETS))
    rows = embedding.shipped_embedder()(profile_inputs(profile), letters, chain.xyz)
    codes = embedding.nearest_codes(rows, embedding.shipped_codebook())
    return np.rint(rows / embedding.STEP).astype(np.int8).ravel(), *codes


@cache
def groups() -> tuple[Group, ...]:
    alphabets = {"dssp": pa.string(), "burial": _BYTES, "letters": _BYTES, "states": _BYTES}
    backbone = {"types": _BYTES, "torsions": pa.list_(pa.float32())}
    learned = {"embedding": pa.list_(pa.int8()), "code_1": _BYTES, "code_2": _BYTES}
    return (
        Group(f"tracks-2-{shipped_states().digest}.arrow", pa.schema(alphabets), _alphabets),
        Group("tracks-backbone-1.arrow", pa.schema(backbone), _backbone),
        Group(f"tracks-learned-1-{embedding.stored_digest()}.arrow", pa.schema(learned), _learned),
    )


@cache
def group_of(track: str) -> Group:
    return next(group for group in groups() if track in group.schema.names)
