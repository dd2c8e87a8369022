"""Steps that fit the parameters which rarely need retraining."""

import json
from pathlib import Path

from tetherfold.formats.files import write_text
from tetherfold.library.store import Library
from tetherfold.modelling.stereochemistry_fit import fit_stereochemistry
from tetherfold.search.prefilter_fit import fit_prefilter


def stereochemistry(library: Path, state: str, table: Path) -> None:
    opened = Library(library, state)
    fit_stereochemistry(opened).write(table, {"library_sequences": len(opened.sequences)})


def prefilter(library: Path, state: str, seed: int, states: Path, regression: Path) -> None:
    opened = Library(library, state)
    alphabet, weights = fit_prefilter(opened, seed)
    provenance: dict[str, object] = {"library_sequences": len(opened.sequences), "seed": seed}
    alphabet.write(states, provenance)
    write_text(regression, json.dumps(provenance | {"weights": weights}, indent=2) + "\n")
