"""CASP's formats for predicted contacts and for models."""

import textwrap

import numpy as np

from tetherfold.formats.names import split_pdb_name

_MOST_PER_RESIDUE = 10
_MOST_PARENTS = 5


def format_rr(name: str, sequence: str, pairs: np.ndarray, chances: np.ndarray) -> str:
    """The pairs, counted from 0, must come likeliest first."""
    header = [*_header("RR", name, "predict"), "MODEL 1"]
    rows = zip((pairs + 1).tolist(), chances[: _MOST_PER_RESIDUE * len(sequence)])
    lines = (f"{i} {j} 0 8 {chance:.4f}" for (i, j), chance in rows)
    return "\n".join([*header, *textwrap.wrap(sequence, 50), *lines, "END\n"])


def format_ts(name: str, models: list[tuple[list[str], str]]) -> str:
    """From each model's templates and PDB text. Only the PDB's own chains can be parents."""
    lines = _header("TS", name, "model")
    for number, (templates, text) in enumerate(models, start=1):
        known = [
            "_".join(filter(None, parts)) for parts in filter(None, map(split_pdb_name, templates))
        ]
        lines += [f"MODEL {number}", f"PARENT {' '.join(known[:_MOST_PARENTS]) or 'N/A'}"]
        records = (line for line in text.splitlines() if line.startswith(("ATOM", "TER")))
        lines += [*(line if line[0] == "A" else "TER" for line in records), "END"]
    return "\n".join([*lines, ""])


def _header(kind: str, name: str, command: str) -> list[str]:
    return [f"PFRMAT {kind}", f"TARGET {name}", "AUTHOR tetherfold", f"METHOD tetherfold {command}"]
