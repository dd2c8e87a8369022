"""HH-suite as a peer: on the corpus's own files, with its own defaults."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import timed

from tetherfold.formats.ffindex import read_index, read_record, write_database
from tetherfold.formats.hhm import parse_hhm
from tetherfold.formats.hhsearch_output import parse_alignments, parse_scores
from tetherfold.profiles.hhsuite import executable
from tetherfold.protein.alignment import Alignment
from tetherfold.protein.residues import AMINO_ACIDS

_STATES = Path("/usr/share/hhsuite/data/cs219.lib")  # Debian's


def write_peer_database(data: Path, prefix: Path, names: list[str] | None = None) -> int:
    """Of these chains, or else the paper-sized list. Returns their number."""
    names = sorted(names or (data / "corpus" / "paper-7786.txt").read_text().split())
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
    _write_column_states(database, out / "db_cs219")
    for end in ("ffdata", "ffindex"):
        shutil.copy(f"{database}_hhm.{end}", out / f"db_hhm.{end}")
    options = "-d", out / "db", "-n", 1, "-cpu", 1, "-v", 0, "-e", -1, "-o", "/dev/null"
    return sum(timed("hhblits", "-i", path, *options).cpu_seconds for path in profiles) / len(
        profiles
    )


def _write_column_states(database: Path, prefix: Path) -> None:
    """Each column's likeliest state, since cstranslate reads only alignments."""
    rows = [line.split()[1:] for line in _STATES.read_text().splitlines() if line[:2] == "1\t"]
    costs = np.array(rows, np.float32)[:, ["ARNDCQEGHILKMFPSTWYV".index(a) for a in AMINO_ACIDS]]
    with (
        prefix.with_suffix(".ffdata").open("wb") as data,
        prefix.with_suffix(".ffindex").open("w") as index,
    ):
        for name, *place in read_index(Path(f"{database}_hhm.ffindex")):
            profile = parse_hhm(read_record(Path(f"{database}_hhm.ffdata"), *place).decode())
            print(name, data.tell(), len(profile) + 1, sep="\t", file=index)
            data.write(np.uint8((profile.frequencies @ costs.T).argmin(axis=1)).tobytes() + b"\0")
