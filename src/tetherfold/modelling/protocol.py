"""From a threaded backbone and restraints to an all-atom model."""

from dataclasses import dataclass, replace

import numpy as np

from tetherfold.modelling.conformation import Kinematics
from tetherfold.modelling.loops import LoopBuilder
from tetherfold.modelling.minimiser import Term, minimise
from tetherfold.modelling.packing import find_disulfides, pack
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.modelling.terms.atom_classes import atom_classes
from tetherfold.modelling.terms.covalent import covalent_springs, planar_peptides
from tetherfold.modelling.terms.distances import bounds_term, curves_term, mixture_curves
from tetherfold.modelling.terms.nonbonded import Nonbonded
from tetherfold.modelling.terms.torsions import angular_term, ramachandran_term
from tetherfold.modelling.threading import Thread
from tetherfold.protein.checks import find_faults
from tetherfold.protein.residues import CB
from tetherfold.restraints.tables import DistanceMixtures


@dataclass(frozen=True)
class Stage:
    """One minimisation and its weights. With side chains, they are packed afresh before it."""

    steps: int
    side_chains: bool
    covalent: float
    repulsion: float
    restraints: float = 1.0
    ramachandran: float = 0.5
    hydrogen_bonds: float = 1.5
    contacts: float = 1.0
    chis: float = 0.5


REFINEMENT = (
    Stage(100, False, covalent=0.4, repulsion=2),
    Stage(80, True, covalent=0.5, repulsion=1),
    Stage(100, True, covalent=1, repulsion=4),
)
LOOSENING = Stage(200, False, covalent=0.3, repulsion=0.3, ramachandran=0.2)
PACKING_ONLY = (Stage(0, True, covalent=1, repulsion=4),)
_REPAIR = Stage(150, True, covalent=3, repulsion=20)
_REPAIRS = 10


class Modeller:
    """`maps` is each residue's -ln P(φ, ψ), and `weight` multiplies the restraints' cost."""

    def __init__(
        self,
        types: np.ndarray,
        start: Thread,
        stereochemistry: Stereochemistry,
        maps: np.ndarray,
        restraints: DistanceMixtures,
        weight: float,
        random: np.random.Generator,
    ) -> None:
        self._types, self._start, self._stereochemistry = types, start, stereochemistry
        self._restraints, self._weight, self._random = restraints, weight, random
        self._maps = maps
        self._curves = mixture_curves(restraints)

    def build(self, xyz: np.ndarray, stages: tuple[Stage, ...]) -> np.ndarray:
        for stage in stages:
            xyz = self._minimise(xyz, stage)
        return self._repaired(xyz)

    def terms(
        self, stage: Stage, kinematics: Kinematics, disulfides: np.ndarray | None
    ) -> dict[str, tuple[Term, float]]:
        types = self._types
        nonbonded = Nonbonded(
            types, kinematics.atom_counts, atom_classes(types, disulfides), stage.repulsion
        )
        restraints = curves_term(self._restraints.atoms, self._curves)
        return {
            "bonds": (bounds_term(covalent_springs(types, disulfides)), stage.covalent),
            "planes": (angular_term(planar_peptides(self._start.cis)), stage.covalent),
            "ramachandran": (ramachandran_term(self._maps), stage.ramachandran),
            "contacts": (nonbonded.contacts, stage.contacts),
            "hydrogen bonds": (nonbonded.hydrogen_bonds, stage.hydrogen_bonds),
            "restraints": (restraints, self._weight * stage.restraints),
        }

    def close(self, xyz: np.ndarray) -> np.ndarray:
        curves = np.float32(self._weight) * self._curves
        builder = LoopBuilder(
            self._types, self._start.cis, self._maps, self._restraints.atoms, curves, self._random
        )
        return builder.complete(xyz)

    def _minimise(
        self, xyz: np.ndarray, stage: Stage, movable: np.ndarray | None = None
    ) -> np.ndarray:
        types = self._types
        disulfides = find_disulfides(types, xyz) if stage.side_chains else None
        kinematics = Kinematics.of(types, self._stereochemistry.offsets, stage.side_chains)
        terms = list(self.terms(stage, kinematics, disulfides).values())
        if stage.side_chains:
            classes = atom_classes(types, disulfides)
            xyz, wells = pack(
                types, xyz, classes, self._start.chis, self._stereochemistry, self._random, movable
            )
            terms.append((angular_term(wells), stage.chis))
        return minimise(kinematics, terms, xyz, stage.steps, movable)

    def _repaired(self, xyz: np.ndarray) -> np.ndarray:
        """Push faults apart; where that fails, rebuild ever more of the backbone around them."""
        for attempt in range(_REPAIRS):
            faulty = find_faults(self._types, xyz).residues
            if not len(faulty):
                break
            away = np.abs(np.arange(len(xyz))[:, None] - faulty).min(axis=1)
            movable = away <= attempt + 2
            if attempt > 1:
                # What no template gave is the likelier culprit, so that goes first.
                doubtful = (away < attempt) & ~self._start.built
                rebuilt = doubtful if doubtful.any() and attempt % 2 == 0 else away < attempt // 2
                closed = self.close(np.where(rebuilt[:, None, None], np.nan, xyz))
                movable |= (closed[:, :CB] != xyz[:, :CB]).any(axis=(1, 2))
                movable = np.convolve(movable, np.ones(3), "same") > 0
                xyz = closed
            xyz = self._minimise(xyz, replace(_REPAIR, restraints=1 / (1 + attempt)), movable)
        return xyz
