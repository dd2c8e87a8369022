"""Thompson and Baker's method for one target: templates to restraints to a model."""

from dataclasses import dataclass

import numpy as np

from tetherfold.hashing import digest
from tetherfold.modelling.protocol import PACKING_ONLY, REFINEMENT, Modeller
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.modelling.threading import thread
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

    def model(self, name: str, sequence: str, templates: list[Template]) -> Chain:
        """The result depends on the sequence, templates and seed, and on no other target."""
        types = encode(sequence)
        random = np.random.default_rng([self.seed, int(digest(sequence), 16)])
        restraints = self.parameters.restraints(types, templates, self.settings)
        weight = self.settings.weight if self.protocol == "restrained" else 0.0
        start = thread(types, templates, random)
        modeller = Modeller(types, start, self.stereochemistry, restraints, weight, random)
        return Chain(
            name,
            sequence,
            modeller.build(PACKING_ONLY if self.protocol == "threaded" else REFINEMENT),
        )
