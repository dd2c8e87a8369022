"""One target from its profile and templates to a model."""

from dataclasses import dataclass

import numpy as np

from tetherfold.hashing import digest
from tetherfold.modelling.protocol import PACKING_ONLY, REFINEMENT, Modeller
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.modelling.threading import thread
from tetherfold.modelling.torsion_maps import torsion_maps
from tetherfold.profiles.local_structure import LocalStructure
from tetherfold.protein.chain import Chain
from tetherfold.protein.residues import encode
from tetherfold.restraints.features import Template
from tetherfold.restraints.parameters import RestraintParameters
from tetherfold.settings import Protocol, RestraintSettings


@dataclass(frozen=True, eq=False)
class Method:
    parameters: RestraintParameters
    stereochemistry: Stereochemistry
    settings: RestraintSettings
    protocol: Protocol
    seed: int

    def model(
        self, name: str, sequence: str, predicted: LocalStructure, templates: list[Template]
    ) -> Chain:
        """The result depends on these and the seed, and on no other target."""
        types = encode(sequence)
        random = np.random.default_rng([self.seed, int(digest(sequence), 16)])
        restraints = self.parameters.restraints(types, templates, self.settings)
        weight = self.settings.weight if self.protocol == "restrained" else 0.0
        start = thread(types, templates, random)
        maps = torsion_maps(types, predicted["bystroff"], self.stereochemistry)
        modeller = Modeller(types, start, self.stereochemistry, maps, restraints, weight, random)
        stages = PACKING_ONLY if self.protocol == "threaded" else REFINEMENT
        return Chain(name, sequence, modeller.build(stages))
