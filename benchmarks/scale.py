"""How time and memory grow with the library, and how long a PDB-sized run takes to plan."""

import re
import sys
from pathlib import Path

import numpy as np
import typer
from common import (
    build_library,
    corpus_sequences,
    outside_queries,
    show,
    tetherfold,
    timed,
    write_fasta,
    write_list,
)

from tetherfold.paths import ROOT


def growth(data: Path, out: Path) -> None:
    queries = outside_queries(data, 200)
    fasta = write_fasta(out / "queries.fasta", queries)
    names = np.random.default_rng(0).permutation(sorted(corpus_sequences(data))).tolist()
    rows = []
    for size in (2000, 5000, 10_000, len(names)):
        folder = out / str(size)
        library = "--library", folder / "library"
        profiles = "--profiles", data / "corpus" / "profiles"
        costs = {
            "build": build_library(
                data, folder / "library", write_list(folder / "chains.txt", names[:size])
            ),
            "search": tetherfold("search", fasta, *library, *profiles, "--out", folder / "search"),
            "train": tetherfold("train", *library, "--queries", 200, "--out", folder / "train"),
        }
        row = {"chains": size}
        for stage, cost in costs.items():
            row |= {f"{stage} CPU s": cost.cpu_seconds, f"{stage} MB": cost.peak_megabytes}
        rows.append(row)
    show(rows, 0)


def planning(data: Path, out: Path, chains: int = 200_000, targets: int = 10_000) -> None:
    """A dry run opens no structure, so empty files stand for them."""
    for number in range(chains):
        path = out / "mirror" / f"{number % 1000:03d}" / f"entry{number}.cif.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    fasta = write_fasta(out / "targets.fasta", dict(list(corpus_sequences(data).items())[:targets]))
    config = f"library={{structures: {out / 'mirror'}}}", f"targets={{fasta: {fasta}}}"
    snakemake = sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", "-d", out / "plan"
    cost = timed(
        *snakemake, "--dry-run", "--cores", 1, "--config", *config, "parameters=results/train"
    )
    jobs = re.findall(r"^total\s+(\d+)", cost.output, re.MULTILINE)[0]
    print(f"Dry run, {chains:,} chains and {targets:,} targets: {jobs} jobs", end=" ")
    print(f"in {cost.wall_seconds:.0f} s and {cost.peak_megabytes:.0f} MB")


def main(data: Path, out: Path) -> None:
    """DATA is the unpacked benchmark data. OUT must be new."""
    out.mkdir(parents=True)
    planning(data, out.absolute())
    growth(data, out)


if __name__ == "__main__":
    typer.run(main)
