"""Typed tables on disk: Parquet between stages, TSV for people."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from tetherfold.formats.files import replacing

_METADATA_KEY = "tetherfold"


def write_table(path: Path, table: pl.DataFrame, schema: pl.Schema, **metadata: Any) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        typed = table.select(schema.names()).cast(schema)
        typed.write_parquet(file, metadata={_METADATA_KEY: json.dumps(metadata)})


def read_table(path: Path, columns: list[str] | None = None) -> pl.DataFrame:
    return pl.read_parquet(path, columns=columns, glob=False)


def read_metadata(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return json.loads(pl.read_parquet_metadata(file)[_METADATA_KEY])


def write_tsv(path: Path, table: pl.DataFrame) -> None:
    # A spreadsheet would run text that starts like a formula.
    text = pl.col(pl.String).str.replace(r"^([=+\-@])", "'$1")
    with replacing(path) as scratch, scratch.open("wb") as file:
        table.with_columns(text).write_csv(file, separator="\t")
