"""These need the `train` extra."""

import numpy as np
import pytest
from support import PREDICTOR

from tetherfold.learning.examples import held_out_families
from tetherfold.library.store import Library
from tetherfold.search.all_vs_all import AllVsAll

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")

from tetherfold.learning import aligner  # noqa: E402
from tetherfold.learning.local_structure import train_local_structure  # noqa: E402


@pytest.fixture
def search(example):
    return AllVsAll(next(example.glob("train/search/*")))


def test_a_whole_family_is_held_out_and_the_network_learns_from_the_rest(library, tmp_path):
    (family,) = held_out_families(library)
    folders = {
        path.partition("/")[0]
        for chain, path in library.index["chain", "path"].iter_rows()
        if chain in family
    }
    assert (len(family), len(folders)) == (12, 1)
    record = train_local_structure(library, [family], 40, 1, tmp_path / "network.onnx")
    assert (record["training_chains"], record["uses_gaps"]) == (36, False)
    assert record["accuracy"]["whole profile"]["q3"] > 50


def test_the_aligners_gradient_matches_finite_differences(example, search, monkeypatch):
    monkeypatch.setattr(aligner, "mixed_precision", torch.enable_grad)
    torch.manual_seed(0)
    name, hits = next(iter(search.hits(0).items()))
    source = aligner.Pairs(Library(example / "library"), PREDICTOR, np.random.default_rng(0))
    pairs = source.of(name, [hit.alignment for hit in hits[:2]], whole=1)
    networks = torch.nn.ModuleList([aligner.Embedder(), aligner.Embedder()])
    aligner.alignment_loss(networks, pairs).backward()
    for network in networks:
        bias, losses = network.last.bias, []
        direction = torch.randn_like(bias)
        for step in (0.01, -0.02, 0.01):
            bias.data += step * direction
            losses.append(aligner.alignment_loss(networks, pairs).item())
        assert (losses[0] - losses[1]) / 0.02 == pytest.approx(
            float(bias.grad @ direction), rel=0.02
        )


def test_the_aligner_learns_to_align_a_held_out_family(example, search, tmp_path):
    library = Library(example / "library")
    paths = tmp_path / "query.onnx", tmp_path / "template.onnx"
    record = aligner.train_aligner(
        library, search, held_out_families(library), PREDICTOR, 10, 1, paths
    )
    assert record["multitrack"]["recall"] > 0.6
