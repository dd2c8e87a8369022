import gzip

import numpy as np
import pytest
from msgspec.structs import replace
from support import QUERIES, TARGETS, read_tsv, tetherfold

from tetherfold.errors import InputError
from tetherfold.formats.a3m import parse_a3m, without_insertions
from tetherfold.pipeline.configuration import load_settings
from tetherfold.profiles.iterative import align
from tetherfold.protein.residues import AMINO_ACIDS

SETTINGS = load_settings({}).align
QUERY = QUERIES["3h1g_A"].sequence


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """A family that drifts away from the query step by step, among unrelated sequences."""
    random, letters, records = np.random.default_rng(0), np.array(list(QUERY)), []
    for step in range(24):
        letters = np.where(
            random.random(len(letters)) < 0.12,
            random.choice(list(AMINO_ACIDS), len(letters)),
            letters,
        )
        cut = random.integers(20, 100)
        records.append((f"kin{step}", "".join([*letters[:cut], "GGSG", *letters[cut:]])))
    records += [("stranger", "".join(random.choice(list(AMINO_ACIDS), 150))) for _ in range(1000)]
    path = tmp_path_factory.mktemp("database") / "sequences.fasta.gz"
    path.write_bytes(gzip.compress("".join(f">{name}\n{row}\n" for name, row in records).encode()))
    return path


def found(database, **changes):
    (rows,) = align([QUERY], database, replace(SETTINGS, **changes))
    assert all(len(without_insertions(row)) == len(QUERY) for _, row in rows)
    return {name for name, _ in rows}


def test_each_round_reaches_further_and_a_single_prefilter_less_far(database):
    single, once, each_round = (
        found(database, evalues=[1e-3]),
        found(database, prefilter="once"),
        found(database),
    )
    assert single < once <= each_round
    assert "stranger" not in each_round
    assert len(found(database, max_hits=5)) == 5


def test_an_alignment_does_not_depend_on_its_batch(database):
    assert (
        align([QUERIES["2ywk_A"].sequence, QUERY], database, SETTINGS)[1]
        == align([QUERY], database, SETTINGS)[0]
    )


def test_a_database_that_is_not_fasta_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database\n")
    with pytest.raises(InputError, match=r"notes\.txt: not readable"):
        align([QUERY], tmp_path / "notes.txt", SETTINGS)


def test_a_library_can_be_given_profiles_from_a_database(family, database, tmp_path):
    tetherfold("library", "build", tmp_path / "library", "--structures", family)
    (tmp_path / "chains.fasta").write_text(tetherfold("library", "sequences", tmp_path / "library"))
    options = "--database", tmp_path / "chains.fasta", "--config", "model.batch_size=12"
    tetherfold("align", tmp_path / "chains.fasta", *options, "--out", tmp_path / "aligned")
    alignments = tmp_path / "aligned" / "alignments"
    assert len(parse_a3m((alignments / "1sem_A.a3m").read_text())) > 10
    tetherfold(
        "library", "update", tmp_path / "library", "--structures", family, "--profiles", alignments
    )
    assert "chains_with_a_profile\t12" in tetherfold("library", "info", tmp_path / "library")


def test_a_targets_alignment_strengthens_its_search(library, tmp_path):
    (tmp_path / "kin.fasta").write_text(tetherfold("library", "sequences", library.path))
    common = "search", TARGETS / "targets.fasta", "--library", library.path, "--out", tmp_path
    common += "--config", "targets.enrich=false", "--config", "model.batch_size=4"
    common += "--config", "templates.finder=hhsearch"  # its E-values follow a profile's depth
    tetherfold(*common)
    bare = read_tsv(tmp_path / "hits.tsv").filter(query="3h1g_A")["evalue"].median()
    tetherfold(*common, "--database", tmp_path / "kin.fasta")
    assert read_tsv(tmp_path / "hits.tsv").filter(query="3h1g_A")["evalue"].median() < bare / 100
