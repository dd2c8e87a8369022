"""A target's fragments as torsions, less those that its residues could not adopt."""

from functools import lru_cache

import numpy as np

from tetherfold.library.store import Library
from tetherfold.modelling.stereochemistry import (
    RAMACHANDRAN_BINS,
    Stereochemistry,
    angle_bins,
    ramachandran_classes,
)
from tetherfold.profiles.context import with_context_pseudocounts
from tetherfold.profiles.local_structure import LocalStructure
from tetherfold.protein.fragment import BackboneFragment
from tetherfold.protein.geometry import backbone_torsions
from tetherfold.protein.profile import Profile
from tetherfold.protein.residues import PRO, encode
from tetherfold.search.fragments import Fragfinder

_IMPROBABLE = 7.0  # -ln P from the peak of a residue's Ramachandran map
_SURPLUS = 1.5


class FragmentPicker:
    def __init__(self, library: Library, stereochemistry: Stereochemistry) -> None:
        self._library, self._stereochemistry = library, stereochemistry
        self._finder = Fragfinder(library)
        self._source = lru_cache(maxsize=8192)(self._load)

    def _load(self, name: str) -> tuple[str, str, np.ndarray]:
        chain = self._library.chain(name)
        torsions = backbone_torsions(chain.xyz)
        torsions[:, 2] = np.roll(torsions[:, 2], -1)
        return chain.sequence, self._library.secondary_structure(name), torsions

    def _cut(self, name: str, start: int, size: int) -> BackboneFragment:
        (sequence, dssp, torsions), where = self._source(name), slice(start, start + size)
        return BackboneFragment(name, start, sequence[where], dssp[where], torsions[where])

    def pick(
        self, profile: Profile, predicted: LocalStructure, size: int, count: int
    ) -> list[list[BackboneFragment]]:
        """For each start, the best `count` that pass SAM-T04's Ramachandran filter.

        Where too few pass, the best of those that fail make up the number.
        """
        types = encode(profile.sequence)
        allowed = self._stereochemistry.ramachandran[ramachandran_classes(types)] < _IMPROBABLE
        before_proline = np.append(types[1:] == PRO, False)
        found = self._finder.find(
            with_context_pseudocounts(profile), predicted, size, round(_SURPLUS * count)
        )
        picked = []
        for start, candidates in enumerate(found):
            fragments = [self._cut(found.chain, found.start, size) for found in candidates]
            torsions = np.reshape([fragment.torsions for fragment in fragments], (-1, size, 3))
            phi, psi = np.moveaxis(angle_bins(torsions[..., :2], RAMACHANDRAN_BINS), -1, 0)
            residues = np.arange(start, start + size)
            fits = allowed[residues, phi, psi] & (
                before_proline[residues] | (np.abs(torsions[..., 2]) > np.pi / 2)
            )
            picked.append(
                [fragments[k] for k in np.argsort(~fits.all(axis=1), kind="stable")[:count]]
            )
        return picked
