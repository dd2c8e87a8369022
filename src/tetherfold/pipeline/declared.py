"""The sequence that a structure file says its chains have."""

import re
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.formats.files import write_text
from tetherfold.formats.names import STRUCTURE_SUFFIXES, means_chain, split_template, stem_of
from tetherfold.formats.structure import read_chains


def write_declared_sequence(structure: str, fasta: Path) -> Path:
    """Of FILE:CHAIN; or of all the protein chains of FILE, as one complex."""
    path, wanted = split_template(structure)
    if not path:
        raise InputError(f"{structure}: no such file; for a chain of the library, give --sequence")
    chains = read_chains(path)
    names = [chain.name for chain in chains]
    if not (chains := [chain for chain in chains if means_chain(wanted, chain.name, names)]):
        raise InputError(
            f"{path}: has no protein chain {wanted}; its author chains are {', '.join(names)}"
        )
    sequences = []
    for chain in chains:
        # A cap, such as an acetyl group, is no residue.
        first, stop = re.search("[^X](.*[^X])?|$", chain.sequence).span()  # type: ignore[union-attr]
        if any(
            a == "X" and not seen
            for a, seen in zip(chain.sequence[first:stop], chain.resolved[first:stop])
        ):
            raise InputError(
                f"{path}: does not say which residues chain {chain.name} lacks; give --sequence"
            )
        sequences.append(chain.sequence[first:stop])
    name = re.sub(r"\s", "_", stem_of(path.name, STRUCTURE_SUFFIXES) or path.stem)
    write_text(fasta, f">{name}\n{':'.join(sequences)}\n")
    return fasta
