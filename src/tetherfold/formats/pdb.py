"""Write a model as a PDB file."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import gemmi
import numpy as np

from tetherfold.formats.files import write_text
from tetherfold.protein.chain import Chain
from tetherfold.protein.entry import Group
from tetherfold.protein.labelled import CHAIN_NAMES, LabelledChain, split_number
from tetherfold.protein.residues import RESIDUE_NAMES


def write_pdb(path: Path, *chains: Chain) -> None:
    """As chains A, B and so on, each numbered from 1 along its sequence."""
    write_text(path, format_pdb(list(map(LabelledChain.of, chains, CHAIN_NAMES))))


def format_pdb(chains: Sequence[LabelledChain], ligands: Sequence[Group] = ()) -> str:
    """If any chain's name is too long for the format, they are all lettered afresh."""
    structure = gemmi.Structure()
    model, names = structure.add_model(gemmi.Model(1)), [chain.label for chain in chains]
    letters = dict(zip(names, names if max(map(len, names)) == 1 else CHAIN_NAMES))
    for chain in chains:
        written = gemmi.Chain(letters[chain.label])
        for position, atoms in chain.residues():
            name, b_factor = RESIDUE_NAMES[chain.chain.types[position]], chain.b_factors[position]
            rows = ((atom, atom[0], place) for atom, place in atoms)
            written.add_residue(_residue(name, chain.numbers[position], rows, b_factor, "A"))
        for group in (group for group in ligands if group.author_chain == chain.label):
            own = zip(group.atoms, group.elements, np.reshape(group.xyz, (-1, 3)).tolist())
            written.add_residue(_residue(group.name, group.number, own, 0.0, "H"))
        model.add_chain(written)
    structure.add_entity_types(True)
    structure.assign_subchains()
    structure.ensure_entities()
    for chain, written in zip(chains, model):
        if entity := structure.get_entity_of(written.get_polymer()):
            entity.full_sequence = [RESIDUE_NAMES[kind] for kind in chain.chain.types]
    structure.shorten_ccd_codes()
    # mkdssp refuses a file without a HEADER line.
    return f"{'HEADER    THEORETICAL MODEL':80}\n{structure.make_pdb_string()}"


def _residue(
    name: str,
    number: str,
    atoms: Iterable[tuple[str, str, list[float]]],
    b_factor: float,
    flag: str,
) -> gemmi.Residue:
    residue = gemmi.Residue()
    whole, code = split_number(number)
    residue.name, residue.seqid, residue.het_flag = name, gemmi.SeqId(whole, code or " "), flag
    for atom_name, element, place in atoms:
        atom = gemmi.Atom()
        atom.name, atom.element = atom_name, gemmi.Element(element)
        atom.pos, atom.occ, atom.b_iso = gemmi.Position(*place), 1.0, b_factor
        residue.add_atom(atom)
    return residue
