"""What a release wrote must keep opening. The files under data/ are never written again."""

from pathlib import Path

import numpy as np
from support import TARGETS, read_tsv, tetherfold

from tetherfold.library.store import Library

DATA = Path(__file__).parent / "data"


def test_a_format_1_library_opens_whole(library):
    stored = Library(DATA / "library-format-1")
    assert sorted(stored.index["chain"]) == ["1oot_A", "1sem_A"]
    for name in stored.index["chain"]:
        assert np.array_equal(stored.chain(name).xyz, library.chain(name).xyz, equal_nan=True)
        assert stored.profile(name).digest == library.profile(name).digest
        assert np.array_equal(stored.letters(name), library.letters(name))


def test_a_format_1_library_and_parameter_set_build_models(tmp_path):
    stored = "--library", DATA / "library-format-1", "--parameters", DATA / "parameters-format-1"
    options = "--natives", TARGETS / "natives", "--config", "model.batch_size=4"
    tetherfold("model", TARGETS / "targets.fasta", *stored, *options, "--out", tmp_path)
    assert read_tsv(tmp_path / "summary.tsv").filter(target="1zx6_A")["gdt_mm"][0] > 90
