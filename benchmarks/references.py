"""Check the scores and DSSP against outside references: Rosetta's records, TMscore and mkdssp."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from common import read_tsv, show, timed

from tetherfold.formats.files import read_text
from tetherfold.formats.structure import read_chains
from tetherfold.protein.dssp import secondary_structure
from tetherfold.report.comparison import score_files

THREE_STATES = str.maketrans("GIBTSPC- ", "HHECCCCCC")


def tmscore_errors(pairs: list[tuple[Path, Path]]) -> np.ndarray:
    errors = []
    for model, native in pairs:
        text, ours = timed("TMscore", model, native).output, score_files(model, native)
        theirs = [
            float(re.search(rf"{name}\s*= ([\d.]+)", text)[1])
            for name in ("TM-score", "GDT-TS-score", "GDT-HA-score")
        ]
        errors.append(
            np.array([100 * ours["tm_score"], ours["gdt_ts"], ours["gdt_ha"]])
            - 100 * np.array(theirs)
        )
    return np.array(errors)


def dssp_agreement(paths: list[Path]) -> tuple[int, float]:
    same = []
    with TemporaryDirectory() as scratch:
        plain = Path(scratch) / "chain.pdb"
        for path in paths:
            plain.write_text(read_text(path))
            table = timed("mkdssp", "--output-format", "dssp", plain).output.partition(
                "  #  RESIDUE"
            )[2]
            theirs = "".join(line[16] for line in table.splitlines()[1:] if line[13] != "!")
            ours = secondary_structure(read_chains(path)[0])
            same += map(str.__eq__, ours.translate(THREE_STATES), theirs.translate(THREE_STATES))
    return len(same), 100 * float(np.mean(same))


def main(data: Path, gdtmm: Path, models: Path) -> None:
    """GDTMM holds Rosetta's scored models; MODELS is the `models` folder of a run on `dev`."""
    recorded = read_tsv(gdtmm / "expected.tsv")["model", "rosetta_gdtmm"].rows()
    errors = [
        score_files(gdtmm / name, gdtmm / "native.pdb")["gdt_mm"] - 100 * value
        for name, value in recorded
    ]
    print(
        f"GDT-MM, {len(errors)} models: at most {np.abs(errors).max():.3f} points from Rosetta's\n"
    )

    natives = data / "targets" / "dev" / "natives"
    pairs = [
        (path, natives / f"{path.parent.name}.pdb") for path in sorted(models.glob("*/model_1.pdb"))
    ]
    show(
        [
            {
                f"minus TMscore's, {len(pairs)} models": name,
                "mean": column.mean(),
                "largest": np.abs(column).max(),
            }
            for name, column in zip(("100 × TM-score", "GDT-TS", "GDT-HA"), tmscore_errors(pairs).T)
        ],
        3,
    )
    residues, percent = dssp_agreement(sorted((data / "corpus" / "structures").iterdir())[::100])
    print(f"DSSP, three states: {percent:.2f}% of {residues:,} residues as mkdssp has them")


if __name__ == "__main__":
    typer.run(main)
