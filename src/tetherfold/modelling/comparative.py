"""One target from its profile and candidate templates to ranked models."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tetherfold.hashing import digest
from tetherfold.modelling.embedding import embedded_backbone
from tetherfold.modelling.protocol import LOOSENING, PACKING_ONLY, REFINEMENT, Modeller, Stage
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.modelling.threading import thread
from tetherfold.modelling.torsion_maps import likeliest_torsions, mixture_maps, torsion_maps
from tetherfold.profiles.query import Query
from tetherfold.protein.chain import Chain
from tetherfold.protein.residues import CA
from tetherfold.restraints.confidence import expected_lddt
from tetherfold.restraints.conformations import conformations
from tetherfold.restraints.features import Template
from tetherfold.restraints.parameters import RestraintParameters
from tetherfold.restraints.prediction import Prediction, RestraintPredictor
from tetherfold.restraints.selection import Candidate, complementary
from tetherfold.restraints.tables import DistanceMixtures
from tetherfold.settings import Preset, Protocol, RestraintSettings


@dataclass(frozen=True, eq=False)
class Model:
    """`prediction` is there if the restraints came from it."""

    chain: Chain
    residue_plddts: np.ndarray
    plddt: float
    templates: list[Template]
    restraints: DistanceMixtures
    prediction: Prediction | None


@dataclass(frozen=True)
class Effort:
    """`share` is the part of the allowed number of templates that is used."""

    share: float
    stages: tuple[Stage, ...]


EFFORTS = {
    "fast": Effort(0.4, (REFINEMENT[0], REFINEMENT[-1])),
    "default": Effort(1, REFINEMENT),
    "thorough": Effort(1, (LOOSENING, *REFINEMENT, *REFINEMENT[1:], *REFINEMENT[1:])),
}
_NETWORK_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class Method:
    parameters: RestraintParameters
    predictor: RestraintPredictor
    stereochemistry: Stereochemistry
    settings: RestraintSettings
    most_templates: int
    preset: Preset
    protocol: Protocol
    seed: int

    def models(self, name: str, query: Query, candidates: list[Candidate]) -> list[Model]:
        """One for each conformation that the templates show, the most confident first.

        The result depends on the arguments and the seed, and on no other target.
        """
        groups = conformations([candidate.view for candidate in candidates])
        built = [self._model(name, query, [candidates[k] for k in group]) for group in groups]
        return sorted(built, key=lambda model: -model.plddt)

    def _model(self, name: str, query: Query, candidates: list[Candidate]) -> Model:
        sequence = query.profile.sequence
        random = np.random.default_rng([self.seed, int(digest(sequence), 16)])
        count = math.ceil(EFFORTS[self.preset].share * self.most_templates)
        chosen = complementary(candidates, count)
        templates = [candidate.template for candidate in chosen]
        prediction = self.predictor(query, [candidate.view for candidate in chosen])
        uses_network = self.settings.source == "network" and self.protocol == "restrained"
        if uses_network:
            restraints = prediction.restraints(self.settings.min_separation or 1)
            xyz = self._from_network(prediction, restraints, templates, random)
        else:
            restraints = self.parameters.restraints(query.types, templates, self.settings)
            xyz = self._from_thread(query, restraints, templates, random)
        confidence = expected_lddt(prediction, xyz[:, CA])
        return Model(
            Chain(name, sequence, xyz),
            *confidence,
            templates,
            restraints,
            prediction if uses_network else None,
        )

    def _from_thread(
        self,
        query: Query,
        restraints: DistanceMixtures,
        templates: list[Template],
        random: np.random.Generator,
    ) -> np.ndarray:
        weight = self.settings.weight if self.protocol == "restrained" else 0.0
        start = thread(query.types, templates, random)
        maps = torsion_maps(query.types, query.predicted["bystroff"], self.stereochemistry)
        modeller = Modeller(
            query.types, start, self.stereochemistry, maps, restraints, weight, random
        )
        stages = PACKING_ONLY if self.protocol == "threaded" else EFFORTS[self.preset].stages
        return modeller.build(modeller.close(start.xyz), stages)

    def _from_network(
        self,
        prediction: Prediction,
        restraints: DistanceMixtures,
        templates: list[Template],
        random: np.random.Generator,
    ) -> np.ndarray:
        types, cis = prediction.types, prediction.cis > 0.5
        start = replace(thread(types, templates, random), cis=cis)
        maps = mixture_maps(types, prediction.torsions, self.stereochemistry)
        weight = _NETWORK_WEIGHT * self.settings.weight
        modeller = Modeller(types, start, self.stereochemistry, maps, restraints, weight, random)
        torsions = np.column_stack([likeliest_torsions(maps), np.where(cis, 0, np.pi)])
        backbone = embedded_backbone(prediction, torsions, start.xyz[:, CA])
        return modeller.build(backbone, EFFORTS[self.preset].stages)
