"""Model a target set against the whole corpus, beside the peer and both controls."""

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

CONTROLS = {"unrestrained": "minimised without restraints", "threaded": "threaded and closed"}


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
    inputs = [folder / "targets.fasta", "--library", out / "library"]
    inputs += ["--profiles", folder / "profiles"] if any((folder / "profiles").iterdir()) else []
    results, totals = {}, {}
    for protocol, label in ({"restrained": "tetherfold"} | (CONTROLS if controls else {})).items():
        run = out / targets / protocol
        shutil.rmtree(run, ignore_errors=True)
        totals[label] = tetherfold(
            "model", *inputs, "--out", run, "--config", f"model.protocol={protocol}"
        )
        seconds = dict(read_tsv(run / "summary.tsv")["target", "model_cpu_seconds"].iter_rows())
        results[label] = assess(
            folder, {name: run / "models" / name / "model_1.pdb" for name in seconds}, seconds
        )
    ours = results["tetherfold"]
    if peer:
        seconds = run_peer(peer, folder, out / targets / "peer")
        paths = {name: out / targets / "peer" / "models" / f"{name}.pdb" for name in ours["target"]}
        results["ProMod3"] = assess(folder, paths, seconds)
    show(
        [
            {"method": label, "models": table["built"].sum(), "with faults": table["faulty"].sum()}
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
