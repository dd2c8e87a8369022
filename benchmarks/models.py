"""Model a target set against the whole corpus, beside the peer and in several ways of our own."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import typer
from common import build_library, paired_gain, read_tsv, show, tetherfold, write_fasta
from promod3_peer import given_jobs, jobs_from_our_alignments, run_peer

from tetherfold.formats.fasta import read_targets
from tetherfold.formats.structure import read_chains
from tetherfold.protein.checks import find_faults
from tetherfold.protein.lddt import residue_lddts
from tetherfold.report.comparison import score_files

VARIANTS = {
    "default": [],
    "fast": ["--preset", "fast"],
    "thorough": ["--preset", "thorough"],
    "table": ["--config", "restraints.source=table"],
    "paper": ["--config", "restraints.source=table", "--config", "templates.aligner=hhsearch"],
    "threaded": ["--config", "model.protocol=threaded"],
    "rebuild": ["--config", "model.protocol=rebuild"],
    "undertaker": ["--config", "model.protocol=undertaker"],
    "sequence": [],
    "esm": ["--esm"],
    "bare-library": [],
    "bare-library-esm": ["--esm"],
}
WITHOUT_PROFILES = "sequence", "esm", "bare-library", "bare-library-esm"
REMOTE = 0.25
_COMPOUNDS = Path("/var/cache/openstructure/compounds.chemlib")


def assess(
    targets: Path, models: dict[str, Path], seconds: dict[str, float], is_ours: bool
) -> pl.DataFrame:
    """A missing model scores 0."""
    rows = []
    for name, path in sorted(models.items()):
        row, native = (
            {"target": name, "cpu": seconds.get(name, 0.0), "built": path.exists()},
            targets / "natives" / f"{name}.pdb",
        )
        if path.exists():
            (chain,) = read_chains(path)
            row |= score_files(path, native)
            # Our check counts the O and N of one peptide as a clash, which would be unfair to the peer.
            row["faulty"] = is_ours and len(find_faults(chain.types, chain.xyz).residues) > 0
            if " CB " in native.read_text() and shutil.which("lddt"):
                row["lddt"] = reference_lddt(path, native)
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None).fill_null(0)


def reference_lddt(model: Path, native: Path) -> float:
    """OpenStructure's, for natives with side chains."""
    command = ["lddt", model.absolute(), native.absolute()]
    report = subprocess.run(
        command, cwd=_COMPOUNDS.resolve().parent, capture_output=True, text=True, check=True
    )
    return 100 * float(re.search(r"Global LDDT score: (\S+)", report.stdout)[1])


def confidence(targets: Path, run: Path, scores: pl.DataFrame) -> dict[str, float]:
    """pLDDT beside the true CA lDDT, over the natives' resolved residues and by model."""
    table = scores.filter("built").join(
        read_tsv(run / "summary.tsv")["target", "plddt"], on="target"
    )
    predicted, true = [], []
    for name in table["target"]:
        path, lines = (
            run / "models" / name / "model_1.pdb",
            (targets / "natives" / f"{name}.pdb").read_text(),
        )
        (model,), native = read_chains(path), np.full((int(1e4), 3), np.nan)
        for line in re.findall(
            r"^ATOM.{8} CA .*", lines, re.MULTILINE
        ):  # numbered along the target
            native[int(line[22:26]) - 1] = [float(line[k : k + 8]) for k in (30, 38, 46)]
        values = residue_lddts(model.ca, native[: len(model)])
        b_factors = np.array(
            re.findall(r"^ATOM.{8} CA .{44}(.{6})", path.read_text(), re.MULTILINE), float
        )
        predicted += b_factors[~np.isnan(values)].tolist()
        true += values[~np.isnan(values)].tolist()
    return {
        "r by residue": np.corrcoef(predicted, true)[0, 1],
        "r by model": np.corrcoef(table["plddt"], table["lddt_ca"])[0, 1],
        "bias by residue": np.mean(predicted) - np.mean(true),
        "bias by model": (table["plddt"] - table["lddt_ca"]).mean(),
    }


def report(results: dict[str, pl.DataFrame], remote: list[str]) -> None:
    show(
        [
            {"method": label, "models": table["built"].sum(), "with faults": table["faulty"].sum()}
            | {score: table[score].mean() for score in ("gdt_mm", "smooth_gdt", "lddt_ca", "lddt")}
            | {"mean CPU s": table["cpu"].mean(), "median CPU s": table["cpu"].median()}
            for label, table in results.items()
        ]
    )
    for baseline in [label for label in ("ProMod3", "default") if label in results]:
        base, rows = results[baseline], []
        for label, table in results.items():
            if table is not base:
                row = {f"minus {baseline}": label}
                row |= {
                    score: paired_gain(table[score], base[score])
                    for score in ("gdt_mm", "smooth_gdt", "lddt_ca", "lddt")
                }
                row["wins %"] = 100 * (table["gdt_mm"] > base["gdt_mm"]).mean()
                if remote:
                    gdts = (
                        t.filter(pl.col("target").is_in(remote))["gdt_mm"] for t in (table, base)
                    )
                    row[f"gdt_mm of {len(remote)} under 25%"] = paired_gain(*gdts)
                rows.append(row)
        show(rows)


def main(
    data: Path,
    out: Path,
    peer: str = "",
    targets: str = "dev",
    variants: str = "default,fast",
    peer_on_ours: bool = False,
    library: Path | None = None,
    every: int = 1,
) -> None:
    """DATA is the unpacked benchmark data; --peer is the command that runs ProMod3 on a job file.

    --variants are any of VARIANTS. --library replaces the corpus. One target in --every is used.
    """
    folder, here = data / "targets" / targets, out / targets
    if not library:
        build_library(data, library := out / "library")
    tetherfold("example", "--out", out / "example")  # so that no kernel is compiled while timing
    shutil.rmtree(here, ignore_errors=True)
    results, calibration, run = {}, [], here / "run"
    chosen = {
        target.name: target.sequence for target in read_targets(folder / "targets.fasta")[::every]
    }
    fasta = write_fasta(here / "targets.fasta", chosen)
    for label in variants.split(","):  # in one folder, so that variants share a search
        if "bare-library" in label:
            tetherfold(
                "library", "build", out / "bare", "--structures", data / "corpus" / "structures"
            )
        options = ["--library", out / "bare" if "bare-library" in label else library, "--out", run]
        if label not in WITHOUT_PROFILES and any(folder.glob("profiles/*")):
            options += ["--profiles", folder / "profiles"]
        tetherfold("model", fasta, *options, *VARIANTS[label])
        seconds = dict(read_tsv(run / "summary.tsv")["target", "model_cpu_seconds"].iter_rows())
        results[label] = assess(
            folder, {n: run / "models" / n / "model_1.pdb" for n in seconds}, seconds, True
        )
        calibration.append({"pLDDT of": label} | confidence(folder, run, results[label]))
        shutil.copytree(run / "models", here / label)
        shutil.copy(run / "summary.tsv", here / label)
    first = next(iter(results))
    jobs = (
        {"ProMod3": given_jobs(folder)} if peer and (folder / "promod3-jobs.tsv").exists() else {}
    )
    if peer_on_ours:
        jobs["ProMod3 on our alignment" if jobs else "ProMod3"] = jobs_from_our_alignments(
            here / first, library
        )
    for label, rows in jobs.items():
        seconds = run_peer(peer, [row for row in rows if row[0] in chosen], here / label)
        results[label] = assess(
            folder, {n: here / label / f"{n}.pdb" for n in results[first]["target"]}, seconds, False
        )
    for label, table in results.items():
        table.write_csv(here / f"{label}.tsv", separator="\t")
    identities = read_tsv(folder / "peer.tsv") if (folder / "peer.tsv").exists() else None
    report(
        results,
        []
        if identities is None
        else identities.filter(pl.col("identity") < REMOTE, pl.col("target").is_in(list(chosen)))[
            "target"
        ].to_list(),
    )
    show(calibration)


if __name__ == "__main__":
    typer.run(main)
