# The settings, the plan of this run, and how a rule calls its step.

import json
import math
import os
import sys

from tetherfold.errors import InputError
from tetherfold.hashing import digest
from tetherfold.paths import ROOT
from tetherfold.pipeline import provenance
from tetherfold.pipeline.configuration import load_settings
from tetherfold.pipeline.library_plan import plan_library
from tetherfold.pipeline.target_plan import TargetPlan, forget_batches_with_lost_models
from tetherfold.search.method import method_of
from tetherfold.settings import MethodSettings, to_plain

try:
    SETTINGS = load_settings(config)
    PLAN = plan_library(SETTINGS.library, workflow.is_main_process)
    TARGETS = TargetPlan(SETTINGS)
    TRAINS_PARAMETERS = SETTINGS.parameters == SETTINGS.train.path
    PARAMETER_CHECKSUMS = provenance.parameter_checksums(SETTINGS.parameters, TRAINS_PARAMETERS)
    DATABASE = provenance.database_identity(SETTINGS.align.database)
except InputError as error:
    raise WorkflowError(f"\nerror: {error}") from None

if workflow.is_main_process:
    for warning in TARGETS.warnings:
        print(f"warning: {warning}", file=sys.stderr)

RESULTS, TRAIN = SETTINGS.results, SETTINGS.train.path
WORK = RESULTS / "work"
RECORD = RESULTS / "run.json"
# Only the parameters' checksums are settings, so that moving them reruns nothing.
PARAMETER_FILES = to_plain(provenance.parameter_files(SETTINGS.parameters))
TABLE_FILES = "sigma_table.parquet", "calibration.json"
CHEMISTRY_FILES = "stereochemistry.parquet", "atom_statistics.parquet"
TARGET_BATCHES = range(len(TARGETS.batches))

# Jobs depend on the library's state as a setting, so that touching or moving it reruns nothing.
LIBRARY = {"state": PLAN.state}
LIBRARY_READY = WORK / f"library-{PLAN.state}.json" if SETTINGS.library.structures else []

# The command names no path, so that a new installation reruns nothing.
os.environ["STEP_PYTHON"] = sys.executable
os.environ["STEP_SCRIPT"] = str(ROOT / "workflow" / "scripts" / "step.py")
# Otherwise a fifth of a job's time goes on giving memory back and faulting it in again.
os.environ.setdefault(
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456",
)
STEP = "printf '%s\\n' {params.files:q} {params.call:q}" + ' | "$STEP_PYTHON" "$STEP_SCRIPT"'


def call(step, version, **settings):
    """A step's settings, which may be functions of the batch. A change in one reruns the job.

    Raise `version` when the step would give another result, to rerun what depends on it.
    """

    def arguments(wildcards):
        batch = int(wildcards.get("batch", 0))
        values = {key: v(batch) if callable(v) else v for key, v in settings.items()}
        fixed = {"step": step, "version": version, "batch": batch}
        fixed |= {name: int(number) for name, number in wildcards.items()}
        return json.dumps(to_plain(fixed | values))

    return arguments


def files(wildcards, input, output):
    """Where a step's files are. Snakemake reruns nothing when only this changes."""
    places = {"library": to_plain(SETTINGS.library.path), "parameter_files": PARAMETER_FILES}
    return json.dumps(places | PARAMETER_FILES | dict(input.items()) | dict(output.items()))


def scaled(base, size=lambda batch: 0):
    """A resource that grows with the job's input, and doubles at each retry."""

    def amount(wildcards, attempt):
        return math.ceil(base + size(int(wildcards.get("batch", 0)))) * 2 ** (attempt - 1)

    return amount


def checksums_but(*unused):
    return {name: value for name, value in PARAMETER_CHECKSUMS.items() if name not in unused}


def per_file(amount):
    return lambda batch: amount * PLAN.files


wildcard_constraints:
    batch=r"\d+",
    round=r"\d+",
    part=r"\d+",
