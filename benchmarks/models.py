"""Model a target set against the whole corpus, beside the peer, the controls and ablations."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import typer
from common import build_library, paired_gain, read_tsv, show, tetherfold, timed

from tetherfold.formats.structure import read_chains
from tetherfold.protein.checks import find_faults
from tetherfold.report.comparison import score_files

CONTROLS = {
    "minimised without restraints": "model.protocol=unrestrained",
    "threaded and closed": "model.protocol=threaded",
    "the paper's restraint weight": "restraints.weight=0.05",
    "the paper's pairs only": "restraints.min_separation=11",
    "HHsearch's alignments": "templates.aligner=hhsearch",
}
WITHOUT_PROFILES = {
    "sequence only": "targets.enrich=true",
    "sequence only, not enriched": "targets.enrich=false",
}


def run_peer(command: str, targets: Path, out: Path) -> dict[str, float]:
    """Each target's CPU seconds. The peer's jobs are the data's, with its models sent to `out`."""
    (out / "models").mkdir(parents=True, exist_ok=True)
    jobs = [
        line.split("\t")[:4] for line in (targets / "promod3-jobs.tsv").read_text().splitlines()
    ]
    lines = ("\t".join([*job, str(out / "models" / f"{job[0]}.pdb")]) + "\n" for job in jobs)
    (out / "jobs.tsv").write_text("".join(lines))
    reports = (
        line.split("\t")
        for line in timed(*shlex.split(command), out / "jobs.tsv").output.splitlines()
    )
    return {report[0]: float(report[1]) for report in reports if len(report) == 2}


def assess(targets: Path, models: dict[str, Path], seconds: dict[str, float]) -> pl.DataFrame:
    """A missing model scores 0."""
    rows = []
    for name, path in sorted(models.items()):
        row = {"target": name, "cpu": seconds.get(name, 0.0), "built": path.exists()}
        if path.exists():
            (chain,) = read_chains(path)
            row |= score_files(path, targets / "natives" / f"{name}.pdb")
            row["faulty"] = len(find_faults(chain.types, chain.xyz).residues) > 0
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).fill_null(0)


def main(
    data: Path, out: Path, peer: str = "", targets: str = "dev", controls: bool = True
) -> None:
    """DATA is the unpacked benchmark data; --peer is the command that runs ProMod3 on a job file."""
    folder = data / "targets" / targets
    build_library(data, out / "library")
    tetherfold("example", "--out", out / "example")  # so that no kernel is compiled while timing
    run = out / targets / "runs"
    shutil.rmtree(run.parent, ignore_errors=True)
    command = "model", folder / "targets.fasta", "--library", out / "library", "--out", run
    profiles = ["--profiles", folder / "profiles"] if any((folder / "profiles").iterdir()) else []
    variants = {"tetherfold": profiles}
    if controls:
        variants |= {label: [*profiles, "--config", setting] for label, setting in CONTROLS.items()}
        variants |= {
            label: ["--config", setting] for label, setting in WITHOUT_PROFILES.items() if profiles
        }
    results, totals = {}, {}
    for label, options in variants.items():  # in one folder, so that the controls share a search
        totals[label] = tetherfold(*command, *options)
        seconds = dict(read_tsv(run / "summary.tsv")["target", "model_cpu_seconds"].iter_rows())
        results[label] = assess(
            folder, {name: run / "models" / name / "model_1.pdb" for name in seconds}, seconds
        )
        if label == "tetherfold":
            shutil.copytree(run / "models", out / targets / "models")
    ours = results["tetherfold"]
    if peer:
        seconds = run_peer(peer, folder, out / targets / "peer")
        paths = {name: out / targets / "peer" / "models" / f"{name}.pdb" for name in ours["target"]}
        results["ProMod3"] = assess(folder, paths, seconds)

    def faults(label: str) -> int | None:
        # Our check counts the O and N of one peptide as a clash, which would be unfair to the peer.
        return None if label == "ProMod3" else results[label]["faulty"].sum()

    show(
        [
            {"method": label, "models": table["built"].sum(), "with faults": faults(label)}
            | {score: table[score].mean() for score in ("gdt_mm", "gdt_ha", "lddt_ca", "lddt")}
            | {"mean CPU s": table["cpu"].mean(), "median CPU s": table["cpu"].median()}
            for label, table in results.items()
        ]
    )
    show(
        [
            {"tetherfold minus": label}
            | {
                score: paired_gain(ours[score], table[score])
                for score in ("gdt_mm", "lddt_ca", "lddt")
            }
            | {"wins %": 100 * np.mean((ours["gdt_mm"] > table["gdt_mm"]).to_numpy())}
            for label, table in results.items()
            if table is not ours
        ]
    )
    whole = totals["tetherfold"]
    print(f"With search and Snakemake: {whole.cpu_seconds / len(ours):.2f} CPU s a target")


if __name__ == "__main__":
    typer.run(main)
