import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation
from support import STRUCTURES, needs, run, tetherfold

from tetherfold.errors import InputError
from tetherfold.formats.files import read_text
from tetherfold.formats.pdb import write_pdb
from tetherfold.formats.structure import read_chains
from tetherfold.protein.chain import Chain
from tetherfold.protein.dssp import secondary_structure
from tetherfold.protein.gdt import gdt_mm
from tetherfold.protein.residues import ATOM_NAMES, TWIN_SLOTS
from tetherfold.protein.scores import score_model
from tetherfold.protein.superposition import superposed
from tetherfold.report.comparison import score_files


def distorted(chain, size, seed):
    """Drifting along the chain, as a model's errors do, and in another place."""
    random = np.random.default_rng(seed)
    drift = random.normal(0, size, (len(chain), 1, 3)).cumsum(axis=0)
    return replace(chain, xyz=(chain.xyz + drift) @ Rotation.random(rng=random).as_matrix() + 7)


def deviations_by_scipy(mobile, fixed, members):
    a, b = mobile - mobile[members].mean(axis=0), fixed - fixed[members].mean(axis=0)
    return np.linalg.norm(Rotation.align_vectors(b[members], a[members])[0].apply(a) - b, axis=1)


@pytest.mark.parametrize("seed", range(20))
def test_superposition_is_scipys_and_never_reflects(seed):
    random = np.random.default_rng(seed)
    mobile = random.normal(0, 10, (random.integers(4, 40), 3))
    fixed = mobile * [1, 1, (-1) ** seed] @ Rotation.random(rng=random).as_matrix() + random.normal(
        size=mobile.shape
    )
    ours = np.linalg.norm(superposed(mobile, mobile, fixed, np.ones(len(mobile))) - fixed, axis=1)
    assert ours == pytest.approx(deviations_by_scipy(mobile, fixed, slice(None)), abs=1e-5)


def plain_maxsub(model, native, max_rmsd, limit):
    """Rosetta's recipe, step by step."""
    best = 0
    for start in range(len(model) - 6):
        members = np.isin(np.arange(len(model)), range(start, start + 7))
        apart, reach, nearest = deviations_by_scipy(model, native, members), 0.0, limit + 1
        while True:
            if np.sqrt(np.mean(apart[members] ** 2)) <= max_rmsd:
                best = max(best, members.sum())
            if reach >= limit:
                break
            reach += limit / 7
            members |= apart <= reach
            nearest = apart[~members].min(initial=nearest)
            if members.sum() > 7:
                apart = deviations_by_scipy(model, native, members)
            else:
                reach = nearest
    return best


@pytest.mark.parametrize("size", [0.3, 1.2])
def test_gdt_mm_follows_rosettas_recipe(chains, size):
    native = chains["1sem_A"]
    model = distorted(native, size, 0)
    limits = (1, 1), (2, 2), (3, 3), (3, 4), (4, 7)
    counts = [plain_maxsub(model.ca, native.ca, *limit) for limit in limits]
    assert gdt_mm(model.ca, native.ca, len(native)) == pytest.approx(
        100 * np.mean(counts) / len(native)
    )


@needs("TMscore")
@pytest.mark.parametrize("size", [0.1, 0.3, 0.6, 1.5])
def test_gdt_and_tm_score_agree_with_tmscore(chains, tmp_path, size):
    paths = tmp_path / "model.pdb", tmp_path / "native.pdb"
    for path, chain in zip(paths, (distorted(chains["3lua_A"], size, 1), chains["3lua_A"])):
        write_pdb(path, chain)
    text, ours = run("TMscore", *paths), score_files(*paths)
    theirs = dict(re.findall(r"^(\S+?)\s*= ([\d.]+)", text, re.MULTILINE))
    assert ours["tm_score"] == pytest.approx(float(theirs["TM-score"]), abs=0.001)
    assert ours["gdt_ts"] == pytest.approx(100 * float(theirs["GDT-TS-score"]), abs=0.5)
    assert ours["gdt_ha"] == pytest.approx(100 * float(theirs["GDT-HA-score"]), abs=0.5)


def test_lddt_follows_its_definition(chains):
    native = chains["1thx_A"]
    model = distorted(native, 0.5, 2)
    reference = cdist(native.ca, native.ca)
    errors = np.abs(cdist(model.ca, model.ca) - reference)[(reference < 15) & (reference > 0)]
    expected = 100 * np.mean([errors < limit for limit in (0.5, 1, 2, 4)])
    assert score_model([model], [native])["lddt_ca"] == pytest.approx(expected, abs=0.006)


def test_lddt_forgives_swapped_names_only(example):
    (model,) = read_chains(example / "models" / "3h1g_A" / "model_1.pdb")
    twins = np.take_along_axis(model.xyz, TWIN_SLOTS[model.types, :, None], axis=1)
    assert score_model([replace(model, xyz=twins)], [model])["lddt"] == 100
    lysines = model.xyz.copy()
    lysines[[("NZ" in ATOM_NAMES[kind]) for kind in model.types], 8] += 3
    assert score_model([replace(model, xyz=lysines)], [model])["lddt"] < 99.5


def test_residues_pair_by_sequence_over_the_natives_resolved_ones(chains):
    whole = chains["1thx_A"]
    part = Chain(
        "part",
        whole.sequence[10:40] + whole.sequence[50:],
        np.vstack([whole.xyz[10:40], whole.xyz[50:]]),
    )
    assert score_model([distorted(whole, 0, 3)], [chains["1sem_A"], part])["gdt_mm"] == 100
    assert score_model([part], [whole])["gdt_ts"] == pytest.approx(
        100 * len(part) / len(whole), abs=0.01
    )
    with pytest.raises(InputError, match="different proteins"):
        score_model([whole], [chains["3lua_A"]])


def test_score_command_prints_a_table():
    path = STRUCTURES / "sh3" / "1sem_A.pdb.gz"
    names, values = (line.split("\t") for line in tetherfold("score", path, path).splitlines())
    perfect = dict.fromkeys(
        ["gdt_mm", "gdt_ts", "gdt_ha", "lddt_ca", "lddt", "smooth_gdt"], 100
    ) | {"tm_score": 1}
    assert dict(zip(names, map(float, values))) == perfect


@needs("mkdssp")
def test_dssp_agrees_with_mkdssp(tmp_path):
    ours = theirs = ""
    for path in sorted(STRUCTURES.glob("*/*"))[::4]:
        (tmp_path / "chain.pdb").write_text(read_text(path))
        table = run("mkdssp", "--output-format", "dssp", tmp_path / "chain.pdb").partition(
            "  #  RESIDUE"
        )[2]
        theirs += "".join(line[16] for line in table.splitlines()[1:]).translate(
            str.maketrans("P ", "CC")
        )
        ours += secondary_structure(read_chains(path)[0])
    assert len(ours) == len(theirs)
    assert np.mean([a == b for a, b in zip(ours, theirs)]) > 0.98
