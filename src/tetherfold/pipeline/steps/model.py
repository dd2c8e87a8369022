"""The step that builds targets' models. It never sees a native structure."""

import time
import traceback
from pathlib import Path
from typing import Any

import polars as pl

from tetherfold.formats.fasta import Target
from tetherfold.formats.tables import read_metadata, write_table
from tetherfold.library.store import Library
from tetherfold.modelling.comparative import Method
from tetherfold.modelling.stereochemistry import Stereochemistry
from tetherfold.profiles.table import read_queries
from tetherfold.report.model_files import remove_model_files, write_model_files
from tetherfold.report.summary import MODELS, model_columns
from tetherfold.restraints.parameters import RestraintParameters
from tetherfold.restraints.prediction import RestraintPredictor
from tetherfold.restraints.selection import TemplateChooser
from tetherfold.search.hits import read_hits
from tetherfold.search.learned_track import LearnedTrack
from tetherfold.settings import Preset, Protocol, RestraintSettings, TemplateSettings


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
    aligner_query: Path,
    aligner_template: Path,
    restraint_network: Path,
    templates: TemplateSettings,
    restraints: RestraintSettings,
    preset: Preset,
    protocol: Protocol,
    seed: int,
    models: Path,
    rows: Path,
) -> None:
    opened = Library(library, state)
    queries, found, search = read_queries(profiles), read_hits(hits, pairs), read_metadata(hits)
    chooser = TemplateChooser(
        opened, templates, LearnedTrack(opened, aligner_query, aligner_template)
    )
    method = Method(
        RestraintParameters.read(table, calibration),
        RestraintPredictor(restraint_network),
        Stereochemistry.read(stereochemistry),
        restraints,
        templates.most,
        preset,
        protocol,
        seed,
    )

    def outcome(name: str) -> dict[str, Any]:
        if name in search["problems"]:
            return {"status": "failed", "message": search["problems"][name]}
        candidates = chooser.candidates(queries[name], found.get(name, []))
        if not candidates:
            return {
                "status": "no_template",
                "message": "no allowed template is within the E-value limit",
            }
        built = method.models(name, queries[name], candidates)
        write_model_files(models / name, built, restraints.export)
        return model_columns(built, len(opened.sequences))

    results = []
    for target in targets:
        start = time.process_time()
        remove_model_files(models / target.name)
        try:
            row = outcome(target.name)
        except (ArithmeticError, LookupError, MemoryError, RuntimeError, ValueError) as error:
            traceback.print_exc()  # whatever is odd about this target must not stop the others
            row = {"status": "failed", "message": f"modelling failed: {error!r}"}
        row |= {"target": target.name, "length": len(target.sequence) or None}
        row["search_cpu_seconds"] = round(search["cpu_seconds"][target.name], 2)
        results.append(row | {"model_cpu_seconds": round(time.process_time() - start, 2)})
    write_table(rows, pl.DataFrame(results, MODELS), MODELS)
