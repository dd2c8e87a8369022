"""The run's report: one HTML file that needs no network."""

import json
from pathlib import Path

import jinja2
import polars as pl

from tetherfold.formats.files import write_text
from tetherfold.paths import ROOT

MOST_PAGES = 2000
"""Targets after so many are in the table only."""
_PAGES = Path(__file__).with_name("pages")
_VIEWER = ROOT / "resources" / "viewer" / "3Dmol-min.js"


def write_run_page(path: Path, summary: pl.DataFrame, pages: dict[str, str]) -> None:
    """`pages` are packed targets, by name. The page's script puts users' text in as text only."""
    rows = summary.fill_nan(None).rows()
    data = json.dumps({"columns": summary.columns, "rows": rows}).replace("<", "\\u003c")
    packed = [(row, pages[name]) for row, name in enumerate(summary["target"]) if name in pages]
    scripts = [_VIEWER, *(_PAGES / f"{name}.js" for name in ("drawing", "target", "run"))]
    text = jinja2.Template((_PAGES / "run.html").read_text("utf-8")).render(
        data=data, packed=packed, scripts=[script.read_text("utf-8") for script in scripts]
    )
    write_text(path, text)
