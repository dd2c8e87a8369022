"""Steps that fit the parameters which rarely need retraining."""

import json
from pathlib import Path

from tetherfold.formats.files import write_text
from tetherfold.library.store import Library
from tetherfold.modelling.atom_statistics_fit import fit_atom_statistics
from tetherfold.modelling.stereochemistry_fit import fit_stereochemistry, split_chains
from tetherfold.search.prefilter_fit import fit_prefilter


def stereochemistry(library: Path, state: str, seed: int, table: Path, atoms: Path) -> None:
    opened = Library(library, state)
    names, held_out = split_chains(opened)
    provenance: dict[str, object] = {"fitted_chains": len(names), "held_out": held_out}
    fitted = fit_stereochemistry(opened, names)
    fitted.write(table, provenance)
    fit_atom_statistics(list(map(opened.chain, names)), fitted, seed).write(atoms, provenance)


def prefilter(library: Path, state: str, seed: int, states: Path, regression: Path) -> None:
    opened = Library(library, state)
    alphabet, weights = fit_prefilter(opened, seed)
    provenance: dict[str, object] = {"library_sequences": len(opened.sequences), "seed": seed}
    alphabet.write(states, provenance)
    write_text(regression, json.dumps(provenance | {"weights": weights}, indent=2) + "\n")
