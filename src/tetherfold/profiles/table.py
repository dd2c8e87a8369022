"""Targets' profiles as a table between stages."""

from pathlib import Path

import polars as pl

from tetherfold.formats.tables import read_table, write_table
from tetherfold.protein.profile import FIELDS, Profile

_SCHEMA = pl.Schema(
    {
        "target": pl.String(),
        "sequence": pl.String(),
        "columns": pl.List(pl.UInt16()),
        "neff": pl.Float64(),
    }
)


def write_profiles(path: Path, profiles: dict[str, Profile]) -> None:
    rows = [(name, p.sequence, p.columns.ravel().tolist(), p.neff) for name, p in profiles.items()]
    write_table(path, pl.DataFrame(rows, _SCHEMA, orient="row"), _SCHEMA)


def read_profiles(path: Path) -> dict[str, Profile]:
    return {
        name: Profile(sequence, columns.to_numpy().reshape(-1, FIELDS), neff)
        for name, sequence, columns, neff in zip(*read_table(path))
    }
