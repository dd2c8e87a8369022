"""Time `tetherfold search` beside HHblits and exhaustive hhsearch, and compare their hits."""

import math
import shutil
from pathlib import Path

import typer
from common import build_library, outside_queries, read_tsv, show, tetherfold, write_fasta
from hhsuite_peer import hhblits_seconds, hhsearch_hits, write_peer_database

HHSEARCH = ["--config", "templates.finder=hhsearch", "--config", "search.secondary_structure=false"]


def main(data: Path, out: Path, queries: int = 200, exhaustive_queries: int = 200) -> None:
    """DATA is the unpacked benchmark data."""
    chosen = outside_queries(data, queries)
    fasta, profiles = write_fasta(out / "queries.fasta", chosen), data / "corpus" / "profiles"
    build_library(data, out / "paper", data / "corpus" / "paper-7786.txt")
    size, paths = (
        write_peer_database(data, out / "peer"),
        [profiles / f"{name}.hhm" for name in chosen],
    )
    seconds = {"hhblits, one round": hhblits_seconds(paths, out / "peer", out / "hhblits")}
    theirs, seconds["hhsearch"] = hhsearch_hits(
        paths[:exhaustive_queries], out / "peer", out / "hhsearch"
    )
    exhaustive = {
        (q, hit.template): math.exp(hit.log_pvalue) * size
        for q, hits in theirs.items()
        for hit in hits
    }
    wanted = {limit: {pair for pair, e in exhaustive.items() if e <= limit} for limit in (0.001, 1)}

    tetherfold("example", "--out", out / "example")  # so that no kernel is compiled while timing
    found = {}
    for label, options in (("tetherfold", []), ("tetherfold's HHsearch", HHSEARCH)):
        shutil.rmtree(out / "ours", ignore_errors=True)
        places = "--library", out / "paper", "--profiles", profiles, "--out", out / "ours"
        seconds[label] = tetherfold("search", fasta, *places, *options).cpu_seconds / queries
        found[label] = set(read_tsv(out / "ours" / "hits.tsv")["query", "template"].iter_rows())
    show(
        [
            {
                "search": tool,
                "CPU s a query": cpu,
                "share of HHblits's": cpu / seconds["hhblits, one round"],
            }
            | {
                f"% of hhsearch's {len(pairs)} hits at E ≤ {e}": 100
                * len(pairs & found[tool])
                / len(pairs)
                for e, pairs in wanted.items()
                if tool in found
            }
            for tool, cpu in seconds.items()
        ],
        3,
    )


if __name__ == "__main__":
    typer.run(main)
