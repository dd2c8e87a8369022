"""Steps that train the networks."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tetherfold.errors import InputError
from tetherfold.formats.files import write_text
from tetherfold.learning.examples import held_out_families
from tetherfold.library.store import Library
from tetherfold.profiles.local_structure import LocalStructurePredictor
from tetherfold.search.all_vs_all import AllVsAll


def _write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def hold_out_families(library: Path, state: str, families: Path) -> None:
    # Every network's training starts here, so this is the place to fail early.
    if not (find_spec("torch") and find_spec("onnx")):
        raise InputError("training the networks needs tetherfold's `train` extra")
    _write_json(families, held_out_families(Library(library, state)))


def local_structure(
    library: Path, state: str, families: Path, epochs: float, seed: int, network: Path, record: Path
) -> None:
    from tetherfold.learning.local_structure import train_local_structure

    held_out = json.loads(families.read_bytes())
    measured = train_local_structure(Library(library, state), held_out, epochs, seed, network)
    _write_json(record, {"epochs": epochs, "seed": seed} | measured)


def aligner(
    library: Path,
    state: str,
    roster: Path,
    families: Path,
    local_structure: Path,
    epochs: float,
    seed: int,
    aligner_query: Path,
    aligner_template: Path,
    record: Path,
) -> None:
    from tetherfold.learning.aligner import train_aligner

    data = Library(library, state), AllVsAll(roster.parent), json.loads(families.read_bytes())
    predictor = LocalStructurePredictor(local_structure)
    measured = train_aligner(*data, predictor, epochs, seed, (aligner_query, aligner_template))
    _write_json(record, {"epochs": epochs, "seed": seed} | measured)
