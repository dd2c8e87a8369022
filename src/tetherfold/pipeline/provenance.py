"""What a run depends on: settings, versions, parameters and inputs."""

import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tetherfold.errors import InputError
from tetherfold.hashing import file_checksum
from tetherfold.paths import SHIPPED_PARAMETERS
from tetherfold.pipeline.target_plan import TargetPlan
from tetherfold.settings import Settings

_PACKAGES = "tetherfold", "snakemake", "numpy", "scipy", "numba", "polars", "pyarrow", "gemmi"


def parameter_files(folder: Path) -> dict[str, Path]:
    """Stereochemistry needs all-atom structures to fit, so a set without it takes the shipped one."""
    name = "stereochemistry.parquet"
    return {
        "table": folder / "sigma_table.parquet",
        "calibration": folder / "calibration.json",
        "stereochemistry": (folder if (folder / name).exists() else SHIPPED_PARAMETERS) / name,
    }


def parameter_checksums(folder: Path, trained_in_this_run: bool) -> dict[str, str]:
    files = parameter_files(folder)
    given = [files["stereochemistry"]] if trained_in_this_run else list(files.values())
    for path in given:
        if not path.is_file():
            raise InputError(f"{folder}: has no {path.name}; give the folder that training wrote")
    return {path.name: file_checksum(path) for path in given}


def facts(settings: Settings, targets: TargetPlan, parameters: dict[str, str]) -> dict[str, Any]:
    """The checksums of the library's own files are added once it is built."""
    lists = settings.targets.fasta, settings.library.chains, settings.library.exclude
    inputs: dict[str, str | None] = {str(path): file_checksum(path) for path in lists if path}
    for batch in range(len(targets.batches)):
        inputs |= {
            str(query.profile): query.checksum for query in targets.queries(batch) if query.profile
        }
        inputs |= {native.path: native.checksum for native in targets.natives(batch).values()}
    return {
        "configuration": settings,
        "seed": settings.seed,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in _PACKAGES},
        "parameter_checksums": parameters,
        "input_checksums": inputs,
    }
