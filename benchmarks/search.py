"""Time `tetherfold search` beside exhaustive hhsearch, and compare their hits."""

import math
import shutil
from pathlib import Path

import numpy as np
import typer
from common import build_library, outside_queries, read_tsv, show, tetherfold, timed, write_fasta

from tetherfold.formats.ffindex import write_database
from tetherfold.formats.hhm import parse_hhm
from tetherfold.formats.hhsearch_output import parse_scores
from tetherfold.profiles.hhsuite import executable


def write_peer_database(data: Path, prefix: Path) -> int:
    """The corpus's own files, untouched."""
    names = sorted((data / "corpus" / "paper-7786.txt").read_text().split())
    texts = {name: (data / "corpus" / "profiles" / f"{name}.hhm").read_bytes() for name in names}
    profiles = {name: parse_hhm(text.decode()) for name, text in texts.items()}
    write_database(prefix, ((name, len(profiles[name]), texts[name]) for name in names))
    return len(names)


def main(data: Path, out: Path, queries: int = 200) -> None:
    """DATA is the unpacked benchmark data."""
    chosen = outside_queries(data, queries)
    fasta, profiles = write_fasta(out / "queries.fasta", chosen), data / "corpus" / "profiles"
    build_library(data, out / "library", data / "corpus" / "paper-7786.txt")
    size = write_peer_database(data, out / "peer")

    seconds = {"hhsearch": 0.0}
    exhaustive, found = {}, {}
    for name in chosen:
        options = "-i", profiles / f"{name}.hhm", "-d", out / "peer", "-cpu", 1, "-v", 0, "-e", -1
        options += "-E", 1, "-p", 0, "-z", 0, "-b", 0, "-Z", size, "-B", size, "-o", out / "report"
        seconds["hhsearch"] += timed(executable(), *options, "-scores", out / "scores").cpu_seconds
        for template, log_pvalue in parse_scores((out / "scores").read_text()).items():
            exhaustive[name, template] = math.exp(log_pvalue) * size

    tetherfold("example", "--out", out / "example")  # so that no kernel is compiled while timing
    shutil.rmtree(out / "ours", ignore_errors=True)
    ours = tetherfold(
        "search", fasta, "--library", out / "library", "--profiles", profiles, "--out", out / "ours"
    )
    hits = {
        (q, t): e
        for q, t, e in read_tsv(out / "ours" / "hits.tsv")[
            "query", "template", "evalue"
        ].iter_rows()
    }
    seconds["tetherfold"], found["tetherfold"] = ours.cpu_seconds, set(hits)
    found["hhsearch"] = set(exhaustive)
    wanted = {limit: {pair for pair, e in exhaustive.items() if e <= limit} for limit in (0.001, 1)}
    show(
        [
            {
                "search": tool,
                "CPU s a query": cpu / queries,
                "times hhsearch's speed": seconds["hhsearch"] / cpu,
            }
            | {
                f"% of {len(pairs)} hits at E ≤ {e}": 100 * len(pairs & found[tool]) / len(pairs)
                for e, pairs in wanted.items()
            }
            for tool, cpu in seconds.items()
        ],
        3,
    )
    errors = sorted(
        abs(math.log(e / exhaustive[pair]))
        for pair, e in hits.items()
        if exhaustive[pair] > 1e-300 < e
    )
    print(f"|ln E - hhsearch's|, median and 99th percentile: {np.quantile(errors, [0.5, 0.99])}")


if __name__ == "__main__":
    typer.run(main)
