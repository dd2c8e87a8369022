"""The step that builds targets' models. It never sees a native structure."""

import time
import traceback
from pathlib import Path
from typing import Any

import polars as pl

from tetherfold.formats.fasta import Target
from tetherfold.formats.pdb import write_pdb
from tetherfold.formats.tables import read_metadata, write_table
from tetherfold.library.store import Library
from tetherfold.modelling.comparative import Method
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.pipeline.target_plan import model_path
from tetherfold.protein.checks import find_faults
from tetherfold.protein.residues import encode
from tetherfold.report.summary import MODELS, template_columns
from tetherfold.restraints.features import Template
from tetherfold.restraints.parameters import RestraintParameters
from tetherfold.restraints.selection import TemplateChooser
from tetherfold.search.hits import read_hits
from tetherfold.settings import Protocol, RestraintSettings, TemplateSettings


def model_batch(
    library: Path,
    state: str,
    targets: list[Target],
    hits: Path,
    pairs: Path,
    table: Path,
    calibration: Path,
    stereochemistry: Path,
    templates: TemplateSettings,
    restraints: RestraintSettings,
    protocol: Protocol,
    seed: int,
    models: Path,
    rows: Path,
) -> None:
    opened = Library(library, state)
    chooser, found, search = (
        TemplateChooser(opened, templates),
        read_hits(hits, pairs),
        read_metadata(hits),
    )
    parameters = RestraintParameters.read(table, calibration)
    method = Method(parameters, Stereochemistry.read(stereochemistry), restraints, protocol, seed)
    results = []
    for target in targets:
        path, start = model_path(models, target.name), time.process_time()
        path.unlink(missing_ok=True)
        row: dict[str, Any] = {"target": target.name, "length": len(target.sequence) or None}
        if target.name in search["problems"]:
            row |= {"status": "failed", "message": search["problems"][target.name]}
        elif chosen := chooser.choose(encode(target.sequence), found.get(target.name, [])):
            row |= template_columns(target.sequence, chosen, len(opened.sequences))
            row |= _build(method, target, chosen, path)
        else:
            row |= {
                "status": "no_template",
                "message": "no allowed template is within the E-value limit",
            }
        row["search_cpu_seconds"] = round(search["cpu_seconds"][target.name], 2)
        results.append(row | {"model_cpu_seconds": round(time.process_time() - start, 2)})
    write_table(rows, pl.DataFrame(results, MODELS), MODELS)


def _build(method: Method, target: Target, templates: list[Template], path: Path) -> dict[str, Any]:
    try:
        model = method.model(target.name, target.sequence, templates)
        faults = find_faults(model.types, model.xyz).describe()
    except Exception as error:  # whatever is odd about this target must not stop the others
        traceback.print_exc()
        return {"status": "failed", "message": f"modelling failed: {error!r}"}
    write_pdb(path, model)
    return {"status": "faulty", "message": faults} if faults else {"status": "ok"}
