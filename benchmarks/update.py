"""Train at the paper's size, then take 1% of the chains out and put them back by updates."""

import json
import shutil
from pathlib import Path

import polars as pl
import typer
from common import build_library, show, tetherfold, write_list

from tetherfold.formats.tables import read_metadata, read_table
from tetherfold.search.all_vs_all import AllVsAll


def outcome(train: Path) -> tuple[pl.DataFrame, pl.DataFrame, float]:
    """Every hit with a checksum of its alignment, the σ table, and k."""
    (folder,) = (train / "search").iterdir()
    search = AllVsAll(folder)
    rows = [
        (query, a.template, a.log_pvalue, hash((*a.query_positions, *a.template_positions)))
        for batch in search.batches
        for query, hits in search.hits(batch).items()
        for a in (hit.alignment for hit in hits)
    ]
    k = json.loads((train / "calibration.json").read_bytes())["k"]
    return pl.DataFrame(rows, orient="row"), read_table(train / "sigma_table.parquet"), k


def main(data: Path, out: Path, chains: str = "paper-7786.txt") -> None:
    """DATA is the unpacked benchmark data. OUT must be new; OUT/scratch keeps the full training."""
    out.mkdir(parents=True)
    library, train, everything = out / "library", out / "train", data / "corpus" / chains
    names = everything.read_text().split()
    fewer = write_list(out / "fewer.txt", [name for k, name in enumerate(names) if k % 100])
    rows = []
    for step, verb, listed in (
        ("from scratch", "build", everything),
        ("remove 1%", "update", fewer),
        ("add 1%", "update", everything),
    ):
        build = build_library(data, library, listed, verb)
        training = tetherfold("train", "--library", library, "--out", train)
        scored = sum(
            read_metadata(path)["pairs_scored"] for path in train.glob("search/*/*.hits.parquet")
        )
        rows.append(
            {
                "step": step,
                "pairs scored": scored,
                "library CPU s": build.cpu_seconds,
                "training CPU s": training.cpu_seconds,
                "largest job MB": max(build.peak_megabytes, training.peak_megabytes),
            }
        )
        if verb == "build":
            shutil.copytree(train, out / "scratch")
    show(rows, 0)
    cpu = [row["library CPU s"] + row["training CPU s"] for row in rows]
    print(f"Adding 1% scored {rows[2]['pairs scored'] / rows[0]['pairs scored']:.2%} of the pairs")
    print(f"and took {cpu[2] / cpu[0]:.1%} of the CPU time of starting from scratch.")
    (hits, table, k), (hits_now, table_now, k_now) = outcome(out / "scratch"), outcome(train)
    print(f"Same {len(hits):,} hits: {hits.equals(hits_now)}.", end=" ")
    print(f"Same σ table: {table.equals(table_now)}. Same k: {k == k_now}.")

    # Only the counting and what follows it depend on this setting.
    recount = tetherfold(
        "train", "--library", library, "--out", train, "--config", "train.held_out=251"
    )
    print(f"Counting, reducing, calibrating and drawing: {recount.cpu_seconds:.0f} CPU s.")


if __name__ == "__main__":
    typer.run(main)
