"""HH-suite as a peer: on the corpus's own files, with its own defaults."""

import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import timed

from tetherfold.formats.a3m import format_a3m
from tetherfold.formats.ffindex import write_database
from tetherfold.formats.hhm import parse_hhm
from tetherfold.formats.hhsearch_output import parse_alignments, parse_scores
from tetherfold.profiles.hhsuite import executable
from tetherfold.protein.alignment import Alignment
from tetherfold.protein.residues import AMINO_ACIDS


def write_peer_database(data: Path, prefix: Path) -> int:
    """The paper-sized list of chains. Returns their number."""
    names = sorted((data / "corpus" / "paper-7786.txt").read_text().split())
    texts = {name: (data / "corpus" / "profiles" / f"{name}.hhm").read_bytes() for name in names}
    lengths = {name: len(parse_hhm(text.decode())) for name, text in texts.items()}
    write_database(prefix, ((name, lengths[name], texts[name]) for name in names))
    return len(names)


def hhsearch_hits(
    profiles: list[Path], database: Path, out: Path
) -> tuple[dict[str, list[Alignment]], float]:
    """Each query's 500 best hits in HHsearch's order, and the mean CPU seconds. It resumes."""
    out.mkdir(parents=True, exist_ok=True)

    def search(profile: Path) -> tuple[list[Alignment], float]:
        scores, pairs, cost = (out / f"{profile.stem}.{end}" for end in ("scores", "atab", "json"))
        if not cost.exists():
            options = "-i", profile, "-d", database, "-cpu", 1, "-v", 0, "-e", -1, "-alt", 1
            options += "-p", 0, "-mact", 0.1, "-o", "/dev/null", "-scores", scores, "-atab", pairs
            cost.write_text(json.dumps(timed(executable(), *options).cpu_seconds))
        found = parse_alignments(pairs.read_text(), parse_scores(scores.read_text()))
        return found, json.loads(cost.read_text())

    with ThreadPoolExecutor(2) as pool:
        hits, seconds = zip(*pool.map(search, profiles))
    return dict(zip((path.stem for path in profiles), hits)), sum(seconds) / len(seconds)


def hhblits_seconds(profiles: list[Path], database: Path, out: Path) -> float:
    """The mean CPU time of one round, on a copy of the database with the column states that it needs."""
    out.mkdir(parents=True, exist_ok=True)
    if not (out / "db_cs219.ffindex").exists():
        write_database(out / "rows", _sampled_alignments(database))
        program = shutil.which("cstranslate") or "/usr/libexec/hhsuite/cstranslate-avx2"  # Debian's
        timed(program, "-f", "-x", 0, "-I", "a3m", "-i", out / "rows_hhm", "-o", out / "db_cs219")
    for end in ("ffdata", "ffindex"):
        shutil.copy(f"{database}_hhm.{end}", out / f"db_hhm.{end}")
    options = "-d", out / "db", "-n", 1, "-cpu", 1, "-v", 0, "-e", -1, "-o", "/dev/null"
    return sum(timed("hhblits", "-i", path, *options).cpu_seconds for path in profiles) / len(
        profiles
    )


def _sampled_alignments(database: Path) -> Iterator[tuple[str, int, bytes]]:
    """Rows drawn from each profile, because cstranslate reads only alignments."""
    random, letters = np.random.default_rng(0), np.frombuffer(AMINO_ACIDS.encode(), "S1")
    names = (line.split()[0] for line in Path(f"{database}_hhm.ffindex").read_text().splitlines())
    for name, text in zip(names, Path(f"{database}_hhm.ffdata").read_text().split("\0")):
        profile = parse_hhm(text)
        drawn = (random.random((40, len(profile), 1)) < profile.frequencies.cumsum(axis=1)).argmax(
            axis=2
        )
        rows = [profile.sequence, *(row.tobytes().decode() for row in letters[drawn])]
        yield name, len(profile), format_a3m(enumerate(rows)).encode()
