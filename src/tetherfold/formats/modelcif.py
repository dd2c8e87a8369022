"""Write a model as ModelCIF, with its templates, alignments and pLDDT."""

import io
from collections.abc import Iterator
from importlib.metadata import version

import ihm
import modelcif
import modelcif.alignment
import modelcif.data
import modelcif.dumper
import modelcif.model
import modelcif.protocol
import modelcif.qa_metric
import modelcif.reference
import numpy as np

from tetherfold.formats.names import split_pdb_name
from tetherfold.protein.alignment import Alignment
from tetherfold.protein.chain import Chain
from tetherfold.protein.entry import DepositedChain, Group
from tetherfold.protein.labelled import LabelledChain, split_number

Source = tuple[DepositedChain, Alignment]
_SOFTWARE = modelcif.Software(
    "tetherfold", "model building", "Comparative modelling", None, version=version("tetherfold")
)


class _Pairwise(modelcif.alignment.Local, modelcif.alignment.Pairwise):
    pass


class _ResiduePlddt(modelcif.qa_metric.Local, modelcif.qa_metric.PLDDT):
    """The CA lDDT that each residue can expect"""

    name, software = "pLDDT", _SOFTWARE


class _ModelPlddt(modelcif.qa_metric.Global, modelcif.qa_metric.PLDDT):
    """The CA lDDT that the whole model can expect"""

    name, software = "pLDDT", _SOFTWARE


def format_modelcif(
    name: str,
    chains: list[LabelledChain],
    sources: list[list[Source]],
    ligands: list[Group],
    plddt: float,
) -> str:
    """`sources` are each chain's templates."""
    name = name.encode("ascii", "replace").decode()  # CIF allows nothing else
    system = modelcif.System(title=f"Model of {name}", id="model")
    entities = {c.chain.sequence: _entity(c.chain, name) for c in chains}
    units = [
        modelcif.AsymUnit(
            entities[chain.chain.sequence],
            f"chain {chain.label}",
            {k: _author_number(number) for k, number in enumerate(chain.numbers, start=1)},
            strand_id=chain.label,
        )
        for chain in chains
    ]
    compounds = {
        group.name: modelcif.Entity([ihm.NonPolymerChemComp(group.name)], description=group.name)
        for group in ligands
    }
    others = [
        modelcif.AsymUnit(
            compounds[g.name], g.name, {1: _author_number(g.number)}, strand_id=g.author_chain
        )
        for g in ligands
    ]
    system.alignments += [
        _alignment(unit, chain.chain, *source)
        for unit, chain, own in zip(units, chains, sources)
        for source in own
    ]

    kind = modelcif.model.HomologyModel if system.alignments else modelcif.model.AbInitioModel
    model = kind(modelcif.Assembly(units + others), name)
    model._atoms = list(_atoms(zip(units, chains), zip(others, ligands)))
    model.qa_metrics += [_ModelPlddt(round(plddt, 2))] + [
        _ResiduePlddt(unit.residue(int(i) + 1), round(float(chain.b_factors[i]), 2))
        for unit, chain in zip(units, chains)
        for i in np.flatnonzero(chain.chain.resolved)
    ]
    system.model_groups.append(modelcif.model.ModelGroup([model]))
    inputs = modelcif.data.DataGroup(system.alignments or entities.values())
    system.protocols.append(modelcif.protocol.Protocol())
    system.protocols[0].steps.append(
        modelcif.protocol.ModelingStep(inputs, model, software=_SOFTWARE)
    )
    text = io.StringIO()
    modelcif.dumper.write(text, [system])
    return text.getvalue()


def _entity(chain: Chain, description: str) -> modelcif.Entity:
    letters = ["UNK" if letter == "X" else letter for letter in chain.sequence]
    return modelcif.Entity(letters, description=description)


def _author_number(number: str) -> int | tuple[int, str]:
    whole, code = split_number(number)
    return (whole, code) if code else whole


def _alignment(
    unit: modelcif.AsymUnit, chain: Chain, deposited: DepositedChain, alignment: Alignment
) -> _Pairwise:
    name, entry = (
        alignment.template.encode("ascii", "replace").decode(),
        split_pdb_name(alignment.template),
    )
    template = modelcif.Template(
        _entity(deposited.chain, name),
        deposited.label_name,
        1,
        modelcif.Transformation.identity(),
        name,
        [modelcif.reference.PDB(entry[0].upper())] if entry else [],
        deposited.author_name or None,
    )
    ours, theirs = alignment.rows(chain.sequence, deposited.chain.sequence, whole=False)
    spans = (p[[0, -1]] + 1 for p in (alignment.query_positions, alignment.template_positions))
    identity = round(100 * alignment.identity(chain.types, deposited.chain.types), 1)
    pair = modelcif.alignment.Pair(
        target=unit.segment(ours, *next(spans).tolist()),
        template=template.segment(theirs, *next(spans).tolist()),
        identity=modelcif.alignment.AlignedResiduePairsIdentity(identity),
    )
    return _Pairwise(f"alignment with {name}", [pair], _SOFTWARE)


def _atoms(
    chains: Iterator[tuple[modelcif.AsymUnit, LabelledChain]],
    ligands: Iterator[tuple[modelcif.AsymUnit, Group]],
) -> Iterator[modelcif.model.Atom]:
    for unit, chain in chains:
        for position, atoms in chain.residues():
            plddt = float(chain.b_factors[position])
            for atom, place in atoms:
                yield modelcif.model.Atom(
                    unit, position + 1, atom, atom[0], *place, False, plddt, 1.0
                )
    for unit, group in ligands:
        for atom, element, place in zip(
            group.atoms, group.elements, np.reshape(group.xyz, (-1, 3)).tolist()
        ):
            yield modelcif.model.Atom(unit, None, atom, element.upper(), *place, True, 0.0, 1.0)
