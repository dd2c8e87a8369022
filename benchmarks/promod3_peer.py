"""ProMod3 as a peer. A job is a target's name, both aligned rows, and the template's file."""

import shlex
from pathlib import Path

import numpy as np
from common import timed

from tetherfold.formats.pdb import write_pdb
from tetherfold.library.store import Library

Job = list[str]


def given_jobs(targets: Path) -> list[Job]:
    return [
        line.split("\t")[:4] for line in (targets / "promod3-jobs.tsv").read_text().splitlines()
    ]


def jobs_from_our_alignments(models: Path, library: Path) -> list[Job]:
    """The first template of each of our first models, with all its atoms and less what is unresolved."""
    opened, jobs = Library(library), []
    for path in sorted(models.glob("*/model_1.grishin")):
        header, _, _, ours, theirs = (
            line.split()[-1] for line in path.read_text().splitlines()[:5]
        )
        chain, letters = opened.chain(header), np.array(list(theirs))
        letters[np.flatnonzero(letters != "-")[np.isnan(chain.xyz[:, :4]).any(axis=(1, 2))]] = "-"
        chain.xyz[np.isnan(chain.xyz[:, :4]).any(axis=(1, 2))] = np.nan
        write_pdb(path.with_name("template.pdb"), chain)
        rows = zip(*(column for column in zip(ours, letters) if column != ("-", "-")))
        jobs.append([path.parent.name, *map("".join, rows), str(path.with_name("template.pdb"))])
    return jobs


def run_peer(command: str, jobs: list[Job], out: Path) -> dict[str, float]:
    """Each target's CPU seconds. Its model is NAME.pdb under `out`."""
    out.mkdir(parents=True, exist_ok=True)
    (out / "jobs.tsv").write_text(
        "".join("\t".join([*job, f"{out / job[0]}.pdb\n"]) for job in jobs)
    )
    reports = (
        line.split("\t")
        for line in timed(*shlex.split(command), out / "jobs.tsv").output.splitlines()
    )
    return {report[0]: float(report[1]) for report in reports if len(report) == 2}
