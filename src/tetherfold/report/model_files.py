"""The files in a target's folder of models."""

import re
from pathlib import Path

import polars as pl

from tetherfold.formats.files import write_text
from tetherfold.formats.grishin import format_grishin
from tetherfold.formats.pdb import write_pdb
from tetherfold.formats.tables import write_tsv
from tetherfold.modelling.comparative import Model
from tetherfold.report.summary import template_names
from tetherfold.restraints.rosetta import format_constraints

_OURS = re.compile(r"model_[1-3]\.(pdb|grishin|cst)|models\.tsv")


def remove_model_files(folder: Path) -> None:
    """Those of an earlier run, and nothing that the user put beside them."""
    for path in folder.glob("*"):
        if _OURS.fullmatch(path.name):
            path.unlink()


def write_model_files(folder: Path, models: list[Model], exports_restraints: bool) -> None:
    rows = []
    for rank, model in enumerate(models, start=1):
        chain, path = model.chain, folder / f"model_{rank}.pdb"
        write_pdb(path, chain, model.residue_plddts)
        alignments = (
            format_grishin(chain.name, chain.sequence, t.alignment, t.chain.sequence)
            for t in model.templates
        )
        write_text(path.with_suffix(".grishin"), "".join(alignments))
        if exports_restraints:
            write_text(
                path.with_suffix(".cst"),
                format_constraints(chain.types, model.restraints, model.prediction),
            )
        rows.append(
            {"model": path.name, "plddt": round(model.plddt, 1), "templates": template_names(model)}
        )
    write_tsv(folder / "models.tsv", pl.DataFrame(rows))
