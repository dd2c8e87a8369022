"""Faults that users report in other tools, beyond those tested with the feature that they concern."""

from dataclasses import replace

import numpy as np
import pytest
from support import QUERIES, atom_lines, example_file, saved, settings

from tetherfold import InputError, write
from tetherfold.formats.fasta import read_targets
from tetherfold.formats.ffindex import read_index, write_database
from tetherfold.formats.structure import read_chains
from tetherfold.pipeline.target_plan import TargetPlan
from tetherfold.protein.checks import find_faults
from tetherfold.protein.geometry import backbone_torsions, is_left_handed, unit_vectors
from tetherfold.protein.residues import CA, CB, PRO, N
from tetherfold.report.sources import template_table

SH3 = QUERIES["1zx6_A"].sequence


def test_a_duplicate_atom_and_an_unknown_residue_spoil_no_template(alone, chains, tmp_path):
    lines = atom_lines(chains["1sem_A"]).splitlines(keepends=True)
    lines[40:44] = [f"{line[:17]}UNK{line[20:]}" for line in lines[40:44]]
    (model,) = alone.model(
        SH3, templates=saved(tmp_path, "odd.pdb", "".join([*lines[:22], *lines[21:]]))
    )
    assert (model.faults, model.templates[0].chain.sequence[10]) == ("", "X")


def test_a_database_that_we_write_loses_no_entry_and_is_sorted(tmp_path):
    names = [f"pdb_0000{k}abc_A" for k in np.random.default_rng(0).permutation(100)]
    write_database(tmp_path / "db", ((name, 5, b"x") for name in names))
    for kind in ("hhm", "cs219"):
        assert [row[0] for row in read_index(tmp_path / f"db_{kind}.ffindex")] == sorted(names)


def test_a_giant_sequence_fails_alone_and_at_once(tmp_path):
    giant, other = read_targets(saved(tmp_path, "t.fasta", f">titin\n{SH3 * 340}\n>sh3\n{SH3}\n"))
    assert "19,040 residues is outside the limits" in giant.problem
    assert not other.problem


@pytest.mark.parametrize("seed", range(3))
def test_filled_loops_have_no_d_residue_and_no_stray_cis_bond(alone, whole, tmp_path, seed):
    chain = whole["1thx_A"]
    xyz, first = chain.xyz.copy(), 12 + 28 * seed
    xyz[first : first + 9] = np.nan
    path = saved(tmp_path, "gap.pdb", atom_lines(replace(chain, xyz=xyz)))
    (model,) = alone.model(chain.sequence, templates=path, fill=True)
    assert not model.faults
    assert not is_left_handed(model.xyz).any()
    assert set(chain.types[np.abs(backbone_torsions(model.xyz)[:, 2]) < 2.5]) <= {PRO}


def test_a_bond_through_a_ring_is_a_fault(whole):
    chain = whole["1thx_A"]
    ring, xyz = chain.xyz[chain.sequence.index("F"), CB + 1 : CB + 7], chain.xyz.copy()
    normal = unit_vectors(np.cross(ring[1] - ring[0], ring[2] - ring[0]))
    xyz[-1, [N, CA]] = ring.mean(axis=0) + [[0.73], [-0.73]] * normal
    assert chain.sequence.index("F") in find_faults(chain.types, xyz).clashes


def test_the_pinned_state_is_the_one_that_is_built(searching, chains, tmp_path):
    """The library holds the protein itself, whose last helix lies elsewhere in the user's file."""
    chain = chains["1thx_A"]
    xyz = chain.xyz.copy()
    xyz[94:] += 5 * unit_vectors(chain.ca[94:].mean(axis=0) - chain.ca[:94].mean(axis=0))
    xyz[91:94] = np.nan
    path = saved(tmp_path, "open.pdb", atom_lines(replace(chain, xyz=xyz)))
    (model,) = searching.model(chain.sequence, templates=path)
    assert template_table(model)["rmsd"][0] < 0.8
    assert np.linalg.norm(
        model.chain.ca[94:].mean(axis=0) - model.chain.ca[:91].mean(axis=0)
    ) > 3.5 + np.linalg.norm(chain.ca[94:].mean(axis=0) - chain.ca[:91].mean(axis=0))


def test_a_thousand_targets_make_twenty_jobs(tmp_path):
    fasta = saved(tmp_path, "t.fasta", "".join(f">t{k}\n{SH3}\n" for k in range(1000)))
    assert len(TargetPlan(settings(targets__fasta=fasta)).batches) == 20


def test_the_api_never_writes_over_its_template(alone, tmp_path):
    write(alone.model(SH3, templates=example_file("1sem_A")), tmp_path)
    before = read_chains(tmp_path / "model_1.pdb")[0].xyz
    with pytest.raises(InputError, match="overwrite"):
        write(alone.model(SH3, templates=tmp_path / "model_1.pdb"), tmp_path)
    assert np.array_equal(read_chains(tmp_path / "model_1.pdb")[0].xyz, before, equal_nan=True)
