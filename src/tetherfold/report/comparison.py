"""Compare a model's file with a native's."""

from pathlib import Path

from tetherfold.formats.files import blaming
from tetherfold.formats.structure import read_chains
from tetherfold.protein.scores import score_model


def score_files(model: Path, native: Path) -> dict[str, float]:
    models, natives = read_chains(model), read_chains(native)
    with blaming(f"{model} against {native}"):
        return score_model(models, natives)
