"""The tables that users read first: summary.tsv and hits.tsv."""

import math
from typing import TYPE_CHECKING, Any

import polars as pl

from tetherfold.protein.checks import find_faults

if TYPE_CHECKING:
    from tetherfold.modelling.comparative import Model

SCORE_NAMES = ["gdt_mm", "gdt_ts", "gdt_ha", "lddt_ca", "lddt", "tm_score"]
_TEXT, _NUMBER = pl.String(), pl.Float64()
MODELS = pl.Schema(
    {"target": _TEXT, "status": _TEXT, "length": pl.Int32(), "template": _TEXT}
    | dict.fromkeys(
        ["identity", "coverage", "evalue", "search_cpu_seconds", "model_cpu_seconds"], _NUMBER
    )
    | {"templates": _TEXT, "message": _TEXT, "plddt": _NUMBER, "conformations": pl.Int32()}
)
SCORES = pl.Schema({"target": _TEXT} | dict.fromkeys(SCORE_NAMES, _NUMBER) | {"unscored": _TEXT})


def template_names(model: "Model") -> str:
    return " ".join(dict.fromkeys(template.chain.name for template in model.templates))


def model_columns(models: list["Model"], library_size: int) -> dict[str, Any]:
    """They describe the first model."""
    model, template = models[0].chain, models[0].templates[0]
    chain, alignment = template.chain, template.alignment
    faults = find_faults(model.types, model.xyz).describe()
    states = f"the templates show {len(models)} conformations, and each has a model" * (
        len(models) > 1
    )
    return {
        "status": "faulty" if faults else "ok",
        "template": chain.name,
        "identity": round(alignment.identity(model.types, chain.types), 3),
        "coverage": round(chain.resolved[alignment.template_positions].sum() / len(model), 3),
        "evalue": float(f"{math.exp(alignment.log_pvalue) * library_size:.3g}"),
        "templates": template_names(models[0]),
        "message": "; ".join(filter(None, [faults, states])) or None,
        "plddt": round(models[0].plddt, 1),
        "conformations": len(models),
    }


def summary_table(models: list[pl.DataFrame], scores: list[pl.DataFrame]) -> pl.DataFrame:
    scored = pl.concat([pl.DataFrame(schema=SCORES), *scores])
    table = pl.concat(models).join(scored, on="target", how="left", maintain_order="left")
    message = pl.concat_str("message", "unscored", separator="; ", ignore_nulls=True).replace(
        "", None
    )
    return table.select(
        *MODELS.names()[:-4], *SCORE_NAMES, "templates", message, *MODELS.names()[-2:]
    )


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
