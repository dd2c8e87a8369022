"""Read PDB and mmCIF files. This is the only place that does."""

import re
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path

import gemmi
import numpy as np

from tetherfold.errors import InputError
from tetherfold.formats.files import blaming, read_text
from tetherfold.formats.structure_header import read_assemblies, read_experiment
from tetherfold.protein.chain import Chain
from tetherfold.protein.entry import DepositedChain, Entry, Group
from tetherfold.protein.residues import AMINO_ACIDS, ATOM_NAMES, CA, SLOTS, encode

_LONGEST_FILLED_GAP = 100
_LONGEST_CA_STEP = 4.3
# Protonation states as force fields name them, and residues that stand in for a standard one.
_LETTERS = dict.fromkeys(["HID", "HIE", "HIP", "HSD", "HSE", "HSP"], "H")
_LETTERS |= {"CYX": "C", "CYM": "C", "ASH": "D", "GLH": "E", "LYN": "K", "SEC": "C", "PYL": "K"}
_SLOTS_BY_NAME = [{name: slot for slot, name in enumerate(names)} for names in ATOM_NAMES]
for _letter, _alias, _name in (("M", "SE", "SD"), ("C", "SE", "SG"), ("I", "CD", "CD1")):
    _slots = _SLOTS_BY_NAME[AMINO_ACIDS.index(_letter)]
    _slots[_alias] = _slots[_name]


def read_chains(path: Path) -> list[Chain]:
    return [deposited.chain for deposited in read_entry(path).chains]


def read_entry(path: Path) -> Entry:
    """The first model and first conformer of a file, without water or hydrogen."""
    text = read_text(path)
    with blaming(path):
        try:
            return _parse(text)
        except (RuntimeError, ValueError, IndexError) as error:
            raise InputError(
                f"not readable as PDB or mmCIF: {' '.join(str(error).split())}"
            ) from error


def _parse(text: str) -> Entry:
    block = None
    if re.match(r"(\s|#.*\n)*data_", text, re.IGNORECASE):
        block = gemmi.cif.read_string(text)[0]
        structure = gemmi.make_structure_from_block(block)
    else:
        # Before 1997, columns 73-80 held the entry's code and a line number.
        first = text[text.find("\nATOM") + 1 :][:200].partition("\n")[0]
        numbered = re.fullmatch(r"ATOM.{68}\w{4}[ \dA-Z]{3}\d *", first)
        structure = gemmi.read_pdb_string(text, max_line_length=72 if numbered else 0)
    if not len(structure) or not structure[0].count_atom_sites():
        raise InputError("holds no atoms")
    del structure[1:]
    structure.merge_chain_parts()
    structure.setup_entities()
    structure.remove_alternative_conformations()
    structure.remove_hydrogens()
    structure.remove_waters()
    structure.assign_label_seq_id()

    parents = {residue.res_id.name: residue.parent_comp_id for residue in structure.mod_residues}
    chains, groups = [], []
    for chain in structure[0]:
        polymer = chain.get_polymer()
        is_protein = any(_is_amino_acid(residue) for residue in polymer)
        if is_protein:
            entity = structure.get_entity_of(polymer)
            declared = [entity.first_mon(name) for name in entity.full_sequence] if entity else []
            deposited, attached = _read_chain(chain.name, list(polymer), declared, parents)
            chains.append(deposited)
            groups += attached
        for residue in chain:
            if residue.entity_type != gemmi.EntityType.Polymer:
                groups.append(_group("ligand", chain.name, residue, list(residue)))
            elif not is_protein:
                groups.append(_group("polymer", chain.name, residue, list(residue)))
    if not chains:
        raise InputError("holds no protein chain")
    if not any(deposited.chain.name == "A" for deposited in chains):
        chains = [replace(d, chain=replace(d.chain, name=d.chain.name or "A")) for d in chains]
    return Entry(
        read_experiment(structure, block, text), chains, groups, read_assemblies(structure)
    )


def _is_amino_acid(residue: gemmi.Residue) -> bool:
    return residue.find_atom("CA", "*") is not None and residue.name != "CA"


@cache
def _letter_of(residue_name: str) -> str:
    known = gemmi.find_tabulated_residue(residue_name)
    letter = known.one_letter_code.upper() if known and known.is_amino_acid() else "X"
    return _LETTERS.get(residue_name, letter if letter in AMINO_ACIDS else "X")


def _read_chain(
    name: str, residues: list[gemmi.Residue], declared: list[str], parents: dict[str, str]
) -> tuple[DepositedChain, list[Group]]:
    positions = np.array([(residue.label_seq or 0) - 1 for residue in residues])
    if positions[0] < 0 or positions[-1] >= len(declared) or (np.diff(positions) < 1).any():
        positions = _positions_from_numbers(residues)
        declared = ["UNK"] * (positions[-1] + 1)
    names, numbers = declared.copy(), list[str | None]([None] * len(declared))
    for position, residue in zip(positions.tolist(), residues):
        names[position], numbers[position] = residue.name, str(residue.seqid)
    sequence = "".join(_letter_of(parents.get(name) or name) for name in names)

    atoms, attached = _read_atoms(name, residues, positions, encode(sequence))
    chain = Chain(name, sequence, atoms[..., :3].copy())
    if np.ptp(chain.xyz[chain.resolved, CA], axis=0).max() == 0 and chain.resolved.sum() > 1:
        raise InputError(f"every residue of chain {name} has the same coordinates")
    return DepositedChain(
        chain, name, residues[0].subchain, names, numbers, atoms[..., 3]
    ), attached


def _read_atoms(
    name: str, residues: list[gemmi.Residue], positions: np.ndarray, types: np.ndarray
) -> tuple[np.ndarray, list[Group]]:
    """Coordinates and B-factors by position and slot, and the atoms that have no slot."""
    alone = gemmi.Structure()
    alone.add_model(gemmi.Model(1)).add_chain(gemmi.Chain("A")).append_residues(residues)
    flat = gemmi.FlatStructure(alone)  # asking each atom in turn takes twice as long
    flat.strings_as_numbers = False
    owners = np.repeat(np.arange(len(residues)), list(map(len, residues)))
    named = zip(types[positions[owners]].tolist(), np.array(flat.atom_names, str).tolist())
    slots = np.array([_SLOTS_BY_NAME[kind].get(atom, -1) for kind, atom in named], int)
    atoms, known = np.full((len(types), SLOTS, 4), np.nan), slots >= 0
    atoms[positions[owners[known]], slots[known]] = np.column_stack([flat.pos, flat.b_iso])[known]
    attached = [
        _group("attached", name, residues[k], list(compress(residues[k], ~known[owners == k])))
        for k in np.unique(owners[~known])
    ]
    return atoms, attached


def _positions_from_numbers(residues: list[gemmi.Residue]) -> np.ndarray:
    """With no declared sequence, a jump in numbering is a gap only where the chain is broken."""
    steps = np.diff([residue.seqid.num or 0 for residue in residues])
    for k in np.flatnonzero(steps != 1):
        before, after = (residue.find_atom("CA", "*") for residue in residues[k : k + 2])
        joined = before and after and before.pos.dist(after.pos) < _LONGEST_CA_STEP
        steps[k] = 1 if joined else np.clip(steps[k], 1, _LONGEST_FILLED_GAP)
    return np.concatenate([[0], np.cumsum(steps)]).astype(int)


def _group(kind: str, chain: str, residue: gemmi.Residue, atoms: list[gemmi.Atom]) -> Group:
    return Group(
        kind=kind,
        name=residue.name,
        author_chain=chain,
        label_chain=residue.subchain,
        number=str(residue.seqid),
        atoms=[atom.name for atom in atoms],
        elements=[atom.element.name for atom in atoms],
        xyz=[value for atom in atoms for value in atom.pos.tolist()],
    )
