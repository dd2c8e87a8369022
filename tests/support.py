"""Helpers that several test files use."""

import shutil
import subprocess
import sys

import polars as pl
import pytest

from tetherfold.formats.files import read_text
from tetherfold.formats.hhm import parse_hhm
from tetherfold.library.changes import find_changes
from tetherfold.library.generations import commit
from tetherfold.library.ingest import ingest
from tetherfold.library.sources import Wanted
from tetherfold.library.store import Library
from tetherfold.paths import EXAMPLE, SHIPPED_PARAMETERS
from tetherfold.pipeline.provenance import parameter_files
from tetherfold.profiles.local_structure import LocalStructurePredictor, profile_inputs
from tetherfold.protein.profile import Profile
from tetherfold.search.multitrack import MultitrackAligner

STRUCTURES, PROFILES, TARGETS = EXAMPLE / "structures", EXAMPLE / "profiles", EXAMPLE / "targets"
FILES = parameter_files(SHIPPED_PARAMETERS)
PREDICTOR = LocalStructurePredictor(FILES["local_structure"])
ALIGNER = MultitrackAligner(FILES["aligner_query"], FILES["aligner_template"])
QUERIES = {
    path.name[:6]: parse_hhm(read_text(path)) for path in sorted((TARGETS / "profiles").iterdir())
}


def predicted(sequence):
    return PREDICTOR(profile_inputs(Profile.from_sequence(sequence)))


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(*command, succeeds=True, **options):
    """A command's output and errors together."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    assert "Traceback" not in result.stdout, result.stdout
    return result.stdout


def tetherfold(*arguments, **options):
    return run(sys.executable, "-m", "tetherfold", *arguments, **options)


def stage(path, *sources, **selection):
    """Everything of an update but its commit, without Snakemake."""
    path.mkdir(exist_ok=True)
    changes = find_changes(path, Wanted(*sources, **selection))
    shards = []
    for number, batch in enumerate(changes.batches(5)):
        shards.append(path / "incoming" / f"{changes.state}-{number}")
        ingest(changes.wanted.structures, batch, shards[-1])
    return changes, shards


def update(path, *sources, **selection):
    changes, shards = stage(path, *sources, **selection)
    if changes.pending:
        commit(path, changes, shards)
    return Library(path)


def names(library):
    return set(library.index["chain"])


def read_tsv(path):
    return pl.read_csv(path, separator="\t")


def atom_line(name, residue, chain, number, xyz, record="ATOM", alternate=" ", element=None):
    """`number` may end in an insertion code."""
    number = str(number) if str(number)[-1].isalpha() else f"{number} "
    x, y, z = xyz
    return (
        f"{record:6}    1 {name if element else ' ' + name:4}{alternate}{residue:>3} {chain}{number:>5}   "
        f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00 20.00          {element or name[0]:>2}\n"
    )
