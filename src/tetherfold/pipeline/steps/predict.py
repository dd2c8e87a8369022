"""The step that writes targets' predicted local structure and fragments."""

from pathlib import Path

import polars as pl

from tetherfold.formats.files import write_text
from tetherfold.formats.psipred import format_ss2
from tetherfold.formats.rosetta_fragments import format_fragments
from tetherfold.formats.tables import write_tsv
from tetherfold.library.store import Library
from tetherfold.modelling.fragment_sets import FragmentPicker
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.profiles.local_structure import LocalStructurePredictor, profile_inputs
from tetherfold.profiles.table import read_profiles
from tetherfold.protein.alphabets import ALPHABETS

_FRAGMENT_SIZES = 3, 9
_LETTER_NAMES = [
    f"{alphabet}_{letter}" for alphabet, letters in ALPHABETS.items() for letter in letters
]


def predict_batch(
    library: Path,
    state: str,
    profiles: Path,
    local_structure: Path,
    stereochemistry: Path,
    fragments: int,
    predictions: Path,
    receipt: Path,
) -> None:
    predictor, targets = LocalStructurePredictor(local_structure), read_profiles(profiles)
    picker = (
        FragmentPicker(Library(library, state), Stereochemistry.read(stereochemistry))
        if fragments
        else None
    )
    for name, profile in targets.items():
        folder, predicted = predictions / name, predictor(profile_inputs(profile))
        write_text(
            folder / "secondary_structure.ss2", format_ss2(profile.sequence, predicted.three_states)
        )
        table = pl.DataFrame(predicted.letters.astype(float).round(3), _LETTER_NAMES, orient="row")
        table.insert_column(0, pl.Series("residue", list(profile.sequence)))
        write_tsv(folder / "local_structure.tsv", table.with_row_index("position", 1))
        if picker:
            for size in _FRAGMENT_SIZES:
                picked = picker.pick(profile, predicted, size, fragments)
                write_text(folder / f"fragments.{size}mers", format_fragments(picked))
    write_text(receipt, "".join(f"{name}\n" for name in targets))
