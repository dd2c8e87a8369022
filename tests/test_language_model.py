"""These need the `esm` extra, and fetch ESM-2."""

import numpy as np
import pytest
from support import FILES, QUERIES, TARGETS, native, predicted, read_tsv, tetherfold

from tetherfold.errors import InputError
from tetherfold.profiles import language_model
from tetherfold.protein.alphabets import THREE_STATES_OF_DSSP, observed_letters
from tetherfold.settings import ESM

pytest.importorskip("transformers")
from tetherfold.protein.profile import Profile


@pytest.fixture(scope="module")
def esm():
    try:
        return language_model.LanguageModel(ESM, FILES["language_model_head"])
    except InputError as error:
        pytest.skip(str(error))


def test_esm_knows_more_than_the_sequence(esm):
    ours, bare = [], []
    for name, true in QUERIES.items():
        query, truth = (
            esm(true.sequence),
            THREE_STATES_OF_DSSP[observed_letters(native(name))[:, 0]],
        )
        guessed, own = (
            np.corrcoef(guess.frequencies.ravel(), true.frequencies.ravel())[0, 1]
            for guess in (query.profile, Profile.from_sequence(true.sequence))
        )
        assert guessed > own + 0.05
        for right, found in ((ours, query.predicted), (bare, predicted(true.sequence))):
            right += list(found.three_states.argmax(axis=1) == truth)
    assert np.mean(ours) > np.mean(bare)


def test_a_long_sequence_is_read_in_windows(esm, monkeypatch):
    sequence = QUERIES["3h1g_A"].sequence + "X" + QUERIES["2qsi_B"].sequence
    whole = esm(sequence).profile.frequencies
    monkeypatch.setattr(language_model, "_WINDOW", 180)
    monkeypatch.setattr(language_model, "_OVERLAP", 90)
    assert np.corrcoef(esm(sequence).profile.frequencies.ravel(), whole.ravel())[0, 1] > 0.9


def test_models_from_esm(esm, library, tmp_path):
    options = "--natives", TARGETS / "natives", "--preset", "fast", "--config", "model.batch_size=4"
    tetherfold(
        "model",
        TARGETS / "targets.fasta",
        "--library",
        library.path,
        "--out",
        tmp_path,
        "--esm",
        *options,
    )
    assert read_tsv(tmp_path / "summary.tsv")["gdt_mm"].mean() > 80


def test_a_folder_without_the_model_is_named(tmp_path):
    with pytest.raises(InputError, match="ESM-2 could not be loaded"):
        language_model.Encoder(str(tmp_path))
