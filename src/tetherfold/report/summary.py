"""The tables that users read first: summary.tsv and hits.tsv."""

import math
from typing import TYPE_CHECKING, Any

import polars as pl

from tetherfold.protein.residues import encode

if TYPE_CHECKING:
    from tetherfold.restraints.features import Template

SCORE_NAMES = ["gdt_mm", "gdt_ts", "gdt_ha", "lddt_ca", "lddt", "tm_score"]
_TEXT, _NUMBER = pl.String(), pl.Float64()
MODELS = pl.Schema(
    {"target": _TEXT, "status": _TEXT, "length": pl.Int32(), "template": _TEXT}
    | dict.fromkeys(
        ["identity", "coverage", "evalue", "search_cpu_seconds", "model_cpu_seconds"], _NUMBER
    )
    | {"templates": _TEXT, "message": _TEXT}
)
SCORES = pl.Schema({"target": _TEXT} | dict.fromkeys(SCORE_NAMES, _NUMBER) | {"unscored": _TEXT})


def template_columns(
    sequence: str, templates: list["Template"], library_size: int
) -> dict[str, Any]:
    chain, alignment = templates[0].chain, templates[0].alignment
    return {
        "template": chain.name,
        "identity": round(alignment.identity(encode(sequence), chain.types), 3),
        "coverage": round(chain.resolved[alignment.template_positions].sum() / len(sequence), 3),
        "evalue": float(f"{math.exp(alignment.log_pvalue) * library_size:.3g}"),
        "templates": " ".join(template.chain.name for template in templates),
    }


def summary_table(models: list[pl.DataFrame], scores: list[pl.DataFrame]) -> pl.DataFrame:
    scored = pl.concat([pl.DataFrame(schema=SCORES), *scores])
    table = pl.concat(models).join(scored, on="target", how="left", maintain_order="left")
    message = pl.concat_str("message", "unscored", separator="; ", ignore_nulls=True).replace(
        "", None
    )
    return table.select(*MODELS.names()[:-2], *SCORE_NAMES, "templates", message)


def hit_table(hits: list[pl.DataFrame], index: pl.DataFrame) -> pl.DataFrame:
    """A hit on a sequence is listed for every chain that has it, the best structure first."""
    chains = index.select(template="chain", template_profile="profile_digest")
    table = (
        pl.concat(hits)
        .drop("template")
        .join(chains, on="template_profile", maintain_order="left_right")
    )
    pvalue = pl.col("log_pvalue").exp()
    values = {"evalue": pvalue * index["profile_digest"].n_unique(), "pvalue": pvalue}
    rounded = (
        value.map_elements(lambda number: float(f"{number:.4g}"), _NUMBER).alias(name)
        for name, value in values.items()
    )
    return table.select("query", "template", *rounded, "columns")
