"""Write a model as a PDB file."""

from pathlib import Path

import gemmi
import numpy as np

from tetherfold.formats.files import write_text
from tetherfold.protein.chain import Chain
from tetherfold.protein.geometry import unit_vectors
from tetherfold.protein.residues import ATOM_NAMES, CA, RESIDUE_NAMES, C, O


def write_pdb(path: Path, chain: Chain, b_factors: np.ndarray) -> None:
    """Chain A, numbered from 1 along the sequence, with a B-factor for each residue."""
    written = gemmi.Chain("A")
    for position, (kind, xyz) in enumerate(zip(chain.types, chain.xyz), start=1):
        atoms = dict(zip(ATOM_NAMES[kind], xyz))
        if position == len(chain):
            atoms["OXT"] = _terminal_oxygen(xyz)
        residue = gemmi.Residue()
        residue.name, residue.seqid = RESIDUE_NAMES[kind], gemmi.SeqId(position, " ")
        for name, place in atoms.items():
            if not np.isnan(place[0]):
                atom = gemmi.Atom()
                atom.name, atom.element = name, gemmi.Element(name[0])
                atom.pos, atom.occ, atom.b_iso = (
                    gemmi.Position(*place),
                    1.0,
                    b_factors[position - 1],
                )
                residue.add_atom(atom)
        if len(residue):
            written.add_residue(residue)
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1)).add_chain(written)
    structure.setup_entities()
    structure.entities[0].full_sequence = [RESIDUE_NAMES[kind] for kind in chain.types]
    # mkdssp refuses a file without a HEADER line.
    write_text(path, f"{'HEADER    THEORETICAL MODEL':80}\n{structure.make_pdb_string()}")


def _terminal_oxygen(residue: np.ndarray) -> np.ndarray:
    """The carbonyl oxygen, turned half way round the CA-C bond."""
    axis, bond = unit_vectors(residue[C] - residue[CA]), residue[O] - residue[C]
    return residue[C] + 2 * (bond @ axis) * axis - bond
