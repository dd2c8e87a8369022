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
from tetherfold.profiles.local_structure import (
    LocalStructurePredictor,
    profile_inputs,
)
from tetherfold.profiles.table import read_profiles
from tetherfold.protein.checks import find_faults
from tetherfold.protein.residues import encode
from tetherfold.report.summary import MODELS, template_columns
from tetherfold.restraints.parameters import RestraintParameters
from tetherfold.restraints.selection import TemplateChooser
from tetherfold.search.hits import read_hits
from tetherfold.search.multitrack import MultitrackAligner, query_tracks
from tetherfold.settings import Protocol, RestraintSettings, TemplateSettings


def model_batch(
    library: Path,
    state: str,
    targets: list[Target],
    profiles: Path,
    hits: Path,
    pairs: Path,
    table: Path,
    calibration: Path,
    stereochemistry: Path,
    local_structure: Path,
    aligner_query: Path,
    aligner_template: Path,
    templates: TemplateSettings,
    restraints: RestraintSettings,
    protocol: Protocol,
    seed: int,
    models: Path,
    rows: Path,
) -> None:
    opened = Library(library, state)
    searched, found, search = read_profiles(profiles), read_hits(hits, pairs), read_metadata(hits)
    predictor = LocalStructurePredictor(local_structure)
    realigns = templates.aligner == "multitrack"
    chooser = TemplateChooser(
        opened, templates, MultitrackAligner(aligner_query, aligner_template) if realigns else None
    )
    parameters = RestraintParameters.read(table, calibration)
    method = Method(parameters, Stereochemistry.read(stereochemistry), restraints, protocol, seed)

    def outcome(target: Target, path: Path) -> dict[str, Any]:
        if target.name in search["problems"]:
            return {"status": "failed", "message": search["problems"][target.name]}
        inputs = profile_inputs(searched[target.name])
        predicted = predictor(inputs)
        tracks = query_tracks(inputs, predicted)
        chosen = chooser.choose(encode(target.sequence), tracks, found.get(target.name, []))
        if not chosen:
            return {
                "status": "no_template",
                "message": "no allowed template is within the E-value limit",
            }
        model = method.model(target.name, target.sequence, predicted, chosen)
        faults = find_faults(model.types, model.xyz).describe()
        write_pdb(path, model)
        status = {"status": "faulty", "message": faults} if faults else {"status": "ok"}
        return status | template_columns(target.sequence, chosen, len(opened.sequences))

    results = []
    for target in targets:
        path, start = model_path(models, target.name), time.process_time()
        path.unlink(missing_ok=True)
        try:
            row = outcome(target, path)
        except (ArithmeticError, LookupError, MemoryError, RuntimeError, ValueError) as error:
            traceback.print_exc()  # whatever is odd about this target must not stop the others
            row = {"status": "failed", "message": f"modelling failed: {error!r}"}
        row |= {"target": target.name, "length": len(target.sequence) or None}
        row["search_cpu_seconds"] = round(search["cpu_seconds"][target.name], 2)
        results.append(row | {"model_cpu_seconds": round(time.process_time() - start, 2)})
    write_table(rows, pl.DataFrame(results, MODELS), MODELS)
