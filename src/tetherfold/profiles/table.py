"""Targets' profiles and predicted local structure as a table between stages."""

from pathlib import Path

import numpy as np
import polars as pl

from tetherfold.formats.tables import read_table, write_table
from tetherfold.profiles.local_structure import LocalStructure
from tetherfold.profiles.query import Query
from tetherfold.protein.profile import FIELDS, Profile

_SCHEMA = pl.Schema(
    {
        "target": pl.String(),
        "sequence": pl.String(),
        "columns": pl.List(pl.UInt16()),
        "neff": pl.Float64(),
        "letters": pl.List(pl.Float32()),
        "three_states": pl.List(pl.Float32()),
        "is_borrowed": pl.Boolean(),
    }
)


def write_queries(path: Path, queries: dict[str, Query]) -> None:
    def flat(*arrays: np.ndarray) -> list[list[float]]:
        return [values.ravel().tolist() for values in arrays]

    rows = [
        (
            name,
            q.profile.sequence,
            *flat(q.profile.columns),
            q.profile.neff,
            *flat(*vars(q.predicted).values()),
            q.is_borrowed,
        )
        for name, q in queries.items()
    ]
    write_table(path, pl.DataFrame(rows, _SCHEMA, orient="row"), _SCHEMA)


def read_queries(path: Path) -> dict[str, Query]:
    return {
        name: Query(
            Profile(sequence, columns.to_numpy().reshape(-1, FIELDS), neff),
            LocalStructure(*(values.to_numpy().reshape(len(sequence), -1) for values in predicted)),
            is_borrowed,
        )
        for name, sequence, columns, neff, *predicted, is_borrowed in zip(*read_table(path))
    }
