"""The stereochemistry of folders of models, by outside references where there are any.

Ramachandran regions are MolProbity's, from cctbx (`pip install cctbx-base`). Ideal bonds and angles
are Engh and Huber's, from OpenStructure, and threaded rings are found by ProMod3.
"""

import subprocess
from pathlib import Path

from mmtbx.rotamer.ramachandran_eval import RamachandranEval  # crashes if it is not first

# isort: split
import numpy as np
import typer
from common import show

from tetherfold.formats.structure import read_chains
from tetherfold.protein.geometry import angles, backbone_torsions, distances
from tetherfold.protein.knots import is_knotted
from tetherfold.protein.residues import ATOM_NAMES, CA, RESIDUE_NAMES, C, N, O

PROPERTIES = Path("/usr/share/openstructure/stereo_chemical_props.txt")
PEPTIDE = [
    ((C, 14 + N), 1.329),
    ((CA, C, 14 + N), 116.2),
    ((O, C, 14 + N), 123.0),
    ((C, 14 + N, 14 + CA), 121.7),
]
RINGS = """import sys; from ost import io; from promod3 import modelling as m
models = map(io.LoadPDB, sys.argv[1:])
print(sum(m.HasRingPunches(m.GetRings(model), model) for model in models))"""


def ideals() -> list[list[tuple[tuple[int, ...], float]]]:
    """For each residue type, the slots of each bond and angle, with its ideal value."""
    found = [list(PEPTIDE) for _ in RESIDUE_NAMES]
    for atoms, residue, mean, _ in (
        w for w in map(str.split, PROPERTIES.read_text().splitlines()) if len(w) == 4
    ):
        if residue in RESIDUE_NAMES and set(atoms.split("-")) <= set(
            ATOM_NAMES[kind := RESIDUE_NAMES.index(residue)]
        ):
            found[kind].append((tuple(map(ATOM_NAMES[kind].index, atoms.split("-"))), float(mean)))
    return found


def favoured(chain, judge) -> list[bool]:
    verdicts, letters = [], chain.sequence
    for i, (phi, psi, omega) in enumerate(np.degrees(backbone_torsions(chain.xyz)).tolist()):
        kind = {"G": "glycine", "P": "cis-proline" if abs(omega) < 90 else "trans-proline"}.get(
            letters[i]
        )
        kind = kind or ("pre-proline" if letters[i + 1 : i + 2] == "P" else None)
        kind = kind or ("isoleucine or valine" if letters[i] in "IV" else "general")
        if not np.isnan(phi + psi):
            verdicts.append(judge.evaluate(kind, [phi, psi]) >= 0.02)
    return verdicts


def main(folders: list[Path], system_python: str = "/usr/bin/python3") -> None:
    """Each of FOLDERS has NAME/model_1.pdb or NAME.pdb files."""
    judge, wanted, rows = RamachandranEval(), ideals(), []
    for folder in folders:
        paths = sorted(folder.glob("*/model_1.pdb")) or sorted(folder.glob("*.pdb"))
        chains, errors = [read_chains(path)[0] for path in paths], {2: [], 3: []}
        for chain in chains:
            pairs = np.hstack([chain.xyz[:-1], chain.xyz[1:]])
            for kind in np.unique(chain.types):
                for slots, ideal in wanted[kind]:
                    points = pairs[chain.types[:-1] == kind][:, slots].swapaxes(0, 1)
                    values = distances(*points) if len(slots) == 2 else np.degrees(angles(*points))
                    errors[len(slots)] += (values - ideal).tolist()
        rings = subprocess.run(
            [system_python, "-c", RINGS, *paths], capture_output=True, text=True, check=True
        )
        rows.append(
            {
                "models": folder.name,
                "favoured %": 100 * np.mean([v for c in chains for v in favoured(c, judge)]),
            }
            | {"bond RMSD, Å": np.sqrt(np.nanmean(np.square(errors[2])))}
            | {"angle RMSD, °": np.sqrt(np.nanmean(np.square(errors[3])))}
            | {
                "with a threaded ring": int(rings.stdout),
                "knotted": sum(is_knotted(c.ca) for c in chains),
            }
        )
    show(rows, 3)


if __name__ == "__main__":
    typer.run(main)
