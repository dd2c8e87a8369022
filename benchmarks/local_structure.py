"""Accuracy and speed of the local-structure network and of fragments, on a target set."""

import time
from pathlib import Path

import numpy as np
import typer
from common import build_library, show

from tetherfold.formats.structure import read_chains
from tetherfold.learning.examples import thinned
from tetherfold.library.store import Library
from tetherfold.modelling.fragment_sets import FragmentPicker
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.paths import SHIPPED_PARAMETERS
from tetherfold.pipeline.provenance import parameter_files
from tetherfold.profiles.loading import load_profile
from tetherfold.profiles.local_structure import LocalStructurePredictor, accuracy, profile_inputs
from tetherfold.profiles.sources import find_profiles
from tetherfold.protein.alphabets import observed_letters
from tetherfold.protein.superposition import squared_deviations

SIZE, COUNT = 9, 200


def rmsds(native: np.ndarray, fragments: list[np.ndarray]) -> tuple[float, float]:
    """The best and the mean CA RMSD."""
    squares, values = np.empty(SIZE), []
    for fragment in fragments:
        squared_deviations(fragment, native, np.ones(SIZE), squares)
        values.append(np.sqrt(squares.mean()))
    return min(values), np.mean(values)


def main(data: Path, out: Path, targets: str = "dev") -> None:
    """DATA is the unpacked benchmark data. Run with OMP_NUM_THREADS=1."""
    build_library(data, out / "library")
    library, files, folder = (
        Library(out / "library"),
        parameter_files(SHIPPED_PARAMETERS),
        data / "targets" / targets,
    )
    predictor = LocalStructurePredictor(files["local_structure"])
    natives = {path.stem: read_chains(path)[0] for path in sorted((folder / "natives").iterdir())}
    sources, random = find_profiles(folder / "profiles"), np.random.default_rng(0)
    profiles = {
        name: load_profile(sources[name], native.sequence) for name, native in natives.items()
    }
    examples = [
        (profile_inputs(profiles[name]), observed_letters(native))
        for name, native in natives.items()
    ]
    show(
        [
            {"input": label}
            | accuracy(predictor, [(thinned(x, rows, random), y) for x, y in examples])
            for label, rows in (("profile", None), ("five rows", 5), ("sequence", 1))
        ]
    )

    picker = FragmentPicker(library, Stereochemistry.read(files["stereochemistry"]))
    traces = {name: library.chain(name).ca for name in library.sequences["chain"]}
    pool = [
        ca[start : start + SIZE]
        for ca in list(traces.values())[:2000]
        for start in range(0, len(ca) - SIZE, SIZE)
    ]
    quality = {"fragfinder": [], "random windows": []}
    seconds = {"local structure": [], "9-mers": []}
    for name, native in list(natives.items())[::3]:
        start = time.process_time()
        predicted = predictor(profile_inputs(profiles[name]))
        middle = time.process_time()
        picked = picker.pick(profiles[name], predicted, SIZE, COUNT)
        for times, spent in zip(seconds.values(), (middle - start, time.process_time() - middle)):
            times.append(spent * 200 / len(native))
        for position, fragments in enumerate(picked):
            window = native.ca[position : position + SIZE]
            quality["fragfinder"].append(
                rmsds(window, [traces[f.chain][f.start : f.start + SIZE] for f in fragments])
            )
            quality["random windows"].append(
                rmsds(window, [pool[k] for k in random.choice(len(pool), COUNT)])
            )
    show(
        [
            {"9-mers": label} | dict(zip(("best RMSD", "mean RMSD"), np.mean(rows, axis=0)))
            for label, rows in quality.items()
        ]
    )
    show(
        [
            {"stage": stage, "median CPU s for 200 residues": np.median(times)}
            for stage, times in seconds.items()
        ],
        3,
    )


if __name__ == "__main__":
    typer.run(main)
