"""Ligands, oligomers, complexes and filled loops."""

from dataclasses import replace

import gemmi
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from support import QUERIES, atom_line, atom_lines, read_tsv, saved, seqres, tetherfold, update

from tetherfold import InputError, Session, write
from tetherfold.formats.structure import read_entry
from tetherfold.protein.geometry import distances, unit_vectors
from tetherfold.protein.labelled import completed_numbers
from tetherfold.protein.residues import CA, CB, O
from tetherfold.protein.superposition import superposed

SH3 = QUERIES["1zx6_A"].sequence
HALF_TURN = np.diag([-1.0, -1, 1])


def atoms(xyz):
    return xyz[~np.isnan(xyz[..., 0])]


def touching(fixed, mobile):
    """`mobile`, slid along x until its atoms are just clear of the others."""
    tree = KDTree(atoms(fixed))
    return next(
        shift
        for x in np.arange(15, 60, 0.25)
        if tree.query(atoms(mobile + (shift := np.array([x, 0, 0]))))[0].min() > 3.3
    )


def centred(chain):
    return replace(chain, xyz=chain.xyz - chain.ca.mean(axis=0))


def rmsd(first, second):
    return np.sqrt(
        (distances(superposed(first, first, second, np.ones(len(first))), second) ** 2).mean()
    )


@pytest.fixture(scope="module")
def dimer(whole):
    """A file with one chain and a twofold axis, and the second copy."""
    chain = centred(whole["1sem_A"])
    poses = (chain.xyz @ turn for turn in Rotation.random(12, 0).as_matrix())
    chain = replace(chain, xyz=min(poses, key=lambda xyz: touching(xyz, xyz @ HALF_TURN)[0]))
    shift = touching(chain.xyz, chain.xyz @ HALF_TURN)
    lines = ["REMARK 350 BIOMOLECULE: 1", "REMARK 350 APPLY THE FOLLOWING TO CHAINS: A"]
    for copy, (turn, move) in enumerate([(np.eye(3), np.zeros(3)), (HALF_TURN, shift)], start=1):
        lines += [
            f"REMARK 350   BIOMT{k + 1} {copy:3}"
            + "".join(f"{v:10.6f}" for v in turn[k])
            + f"{move[k]:15.5f}"
            for k in range(3)
        ]
    return "\n".join([*lines, atom_lines(chain)]), np.vstack(
        [chain.ca, chain.ca @ HALF_TURN + shift]
    )


@pytest.fixture(scope="module")
def holo(whole):
    """Thioredoxin with a zinc on an acid, a ligand against its surface, and some glycerol."""
    chain = whole["1thx_A"]
    tree, random = KDTree(atoms(chain.xyz)), np.random.default_rng(0)
    acid = chain.sequence.index("E", 10)
    around = chain.xyz[acid, 7] + 2.05 * unit_vectors(random.normal(size=(500, 3)))
    zinc = around[tree.query(around, 2)[0][:, 1].argmax()]
    points = chain.ca.mean(axis=0) + random.normal(0, 9, (40_000, 3))
    points = points[(np.abs(tree.query(points)[0] - 3.7) < 0.2) & (distances(points, zinc) > 9)]
    first = points[tree.query_ball_point(points, 7, return_length=True).argmax()]
    second, far = (
        points[np.abs(distances(points, first) - 1.5).argmin()],
        points[distances(points, first).argmax()],
    )
    groups = [
        ("ZN", "ZN", 201, zinc, "ZN"),
        ("C1", "LIG", 202, first, None),
        ("C2", "LIG", 202, second, None),
        ("C1", "GOL", 203, far, None),
    ]
    lines = (
        atom_line(name, group, "A", number, xyz, "HETATM", element=element)
        for name, group, number, xyz, element in groups
    )
    return chain, acid, "TER\n" + "".join(lines), first


def test_ligands_are_carried_kept_clear_of_and_still_bound(alone, holo, tmp_path):
    chain, acid, groups, site = holo
    path, lining = (
        saved(tmp_path, "holo.pdb", atom_lines(chain) + groups),
        np.nanargmin(distances(chain.xyz[:, CB], site)),
    )
    bulky = chain.sequence[:lining] + "W" + chain.sequence[lining + 1 :]
    (model,) = alone.model(bulky, templates=path, ligands="bound")
    write([model], tmp_path)
    zinc, ligand = read_entry(tmp_path / "model_1.pdb").groups[-2:]
    assert (zinc.name, zinc.elements, ligand.name, model.faults) == ("ZN", ["Zn"], "LIG", "")
    assert distances(model.xyz[acid, 7:9], np.array(zinc.xyz)).min() == pytest.approx(2.05, abs=0.2)
    assert 2.9 < KDTree(atoms(model.xyz)).query(np.reshape(ligand.xyz, (-1, 3)))[0].min() < 4.2
    pockets = read_tsv(tmp_path / "model_1.ligands.tsv")
    assert pockets["pocket_identity"][0] == 1 > pockets["pocket_identity"][1]
    assert pockets["changed"][1] == f"A:W{lining + 1}"
    assert [r.name for r in gemmi.read_structure(str(tmp_path / "model_1.cif"))[0]["A"]][-2:] == [
        "ZN",
        "LIG",
    ]

    assert [g.name for g in alone.model(bulky, templates=path, ligands=["gol"])[0].ligands] == [
        "GOL"
    ]
    assert not alone.model(bulky, templates=path)[0].ligands
    with pytest.raises(InputError, match=r"no template has HEM .* GOL, LIG, ZN"):
        alone.model(bulky, templates=path, ligands="HEM")


def test_a_homo_oligomer_comes_from_the_assembly_in_a_file_or_a_library(
    alone, whole, dimer, tmp_path
):
    (tmp_path / "pdb").mkdir()
    path, sequence = saved(tmp_path / "pdb", "2abc.pdb", dimer[0]), whole["1sem_A"].sequence
    searching = Session(update(tmp_path / "lib", tmp_path / "pdb").path)
    for (model,) in (
        searching.model(sequence, assembly=True),
        alone.model(f"{sequence}:{sequence}", templates=path),
    ):
        assert ([chain.label for chain in model.chains], model.faults) == (["A", "B"], "")
        assert rmsd(model.xyz[:, CA].copy(), dimer[1]) < 1
    assert len(searching.model(sequence)[0].chains) == 1
    (homologue,) = searching.model(SH3, assembly=True)
    assert not homologue.faults
    assert (
        2.2
        < KDTree(atoms(homologue.chain.xyz)).query(atoms(homologue.chains[1].chain.xyz))[0].min()
        < 4.5
    )
    with pytest.raises(InputError, match="a chain for each of the target's 3"):
        searching.model(":".join([SH3] * 3))


@pytest.mark.parametrize("protocol", ["rebuild", "undertaker"])
def test_the_sampling_protocols_take_several_chains(dimer, tmp_path, protocol):
    session = Session(
        config={"model.protocol": protocol, "ensemble.size": 3, "undertaker.generations": 8}
    )
    model = session.model(SH3, templates=saved(tmp_path, "2abc.pdb", dimer[0]), assembly=True)[0]
    assert (len(model.chains), model.faults) == (2, "")
    apart = distances(*(chain.chain.ca.mean(axis=0) for chain in model.chains))
    assert apart == pytest.approx(distances(*dimer[1].reshape(2, -1, 3).mean(axis=1)), abs=2)
    assert (
        protocol == "rebuild"
        or model.tables["operators"].filter(operator="TweakMultimer")["tries"][0] > 0
    )


def test_a_complex_is_built_from_one_file_whatever_the_order_of_its_chains(whole, tmp_path):
    first, second = centred(whole["1thx_A"]), centred(whole["1sem_A"])
    second = replace(second, xyz=second.xyz + touching(first.xyz, second.xyz))
    path = saved(tmp_path, "pair.pdb", f"{atom_lines(first, 'H')}TER\n{atom_lines(second, 'L')}")
    fasta = saved(tmp_path, "t.fasta", f">pair\n{second.sequence}:\n{first.sequence}\n")
    links = saved(tmp_path, "links.csv", "type,residue1,residue2,max\ncrosslink,A:5,B:5,90\n")
    tetherfold("model", fasta, "--template", path, "--restraints", links, "--out", tmp_path)
    built = [
        deposited.chain
        for deposited in read_entry(tmp_path / "models" / "pair" / "model_1.pdb").chains
    ]
    assert rmsd(np.vstack([chain.ca for chain in built]), np.vstack([second.ca, first.ca])) < 1.2
    assert read_tsv(tmp_path / "summary.tsv")["status", "chains", "templates"].row(0) == (
        "ok",
        2,
        "pair_L pair_H",
    )


def test_filling_builds_only_what_is_missing_and_keeps_names_and_ligands(holo, tmp_path):
    chain, _, groups, _ = holo
    xyz, lysine = chain.xyz.copy(), chain.sequence.index("K", 80)
    xyz[:2] = xyz[47:52] = xyz[lysine, CB + 1 :] = np.nan
    numbers = [*range(-1, 30), "29A", *range(30, len(chain) - 2)]
    text = atom_lines(replace(chain, xyz=xyz), "Q", numbers) + groups.replace(" A ", " Q ")
    assert "give --sequence" in tetherfold(
        "fill", saved(tmp_path, "bare.pdb", text), "--out", tmp_path, succeeds=False
    )
    tetherfold("fill", saved(tmp_path, "gappy.pdb", seqres(chain, "Q") + text), "--out", tmp_path)
    entry = read_entry(tmp_path / "models" / "gappy" / "model_1.pdb")
    (filled,), known = entry.chains, ~np.isnan(xyz)
    assert filled.chain.xyz[known] == pytest.approx(xyz[known], abs=0.0011)
    assert np.array_equal(np.isnan(filled.chain.xyz[2:]), np.isnan(chain.xyz[2:]))
    assert not filled.chain.resolved[:2].any()
    assert distances(filled.chain.xyz[47:52, : O + 1], chain.xyz[47:52, : O + 1]).mean() < 1.5
    assert (filled.author_name, filled.residue_numbers[2:]) == ("Q", [str(n) for n in numbers[2:]])
    assert [(g.name, g.number) for g in entry.groups if g.kind == "ligand"] == [
        ("ZN", "201"),
        ("LIG", "202"),
        ("GOL", "203"),
    ]
    assert read_tsv(tmp_path / "summary.tsv")["status"][0] == "ok"


def test_missing_numbers_never_repeat_a_known_one():
    assert completed_numbers([None, "5", None, None, None, "7", None]) == [
        "4",
        "5",
        "6",
        "6A",
        "6B",
        "7",
        "8",
    ]
