"""What a library holds."""

from pathlib import Path

import polars as pl

from tetherfold.formats.tables import read_table
from tetherfold.library.manifest import read_manifest


def describe(library: Path) -> dict[str, object]:
    manifest = read_manifest(library)
    index = read_table(manifest.folder(library) / "chains.parquet")
    methods = (
        index["method"].fill_null("unknown").value_counts().sort("count", "method", descending=True)
    )
    size = sum(path.stat().st_size for path in library.glob("shards/*/*"))
    facts = vars(manifest) | {
        "residues": index["length"].sum(),
        "chains_with_a_profile": index.select((pl.col("neff") > 1).sum()).item(),
        "lengths": _range(index["length"]),
        "resolutions": _range(index["resolution"]),
        "released": _range(index["released"]),
        "methods": ", ".join(f"{method} {count}" for method, count in methods.iter_rows()),
        "megabytes": round(size / 1e6, 1),
    }
    return {name: "none" if value is None else value for name, value in facts.items()}


def _range(values: pl.Series) -> str:
    return "unknown" if values.is_null().all() else f"{values.min()!s} to {values.max()!s}"
