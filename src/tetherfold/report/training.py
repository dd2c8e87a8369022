"""The training report: Thompson and Baker's Figures 1, 2B, 3A and 3B, from this training."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tetherfold.formats.files import write_bytes, write_text

_FEATURE_TITLES = {
    "G": "G, global similarity (−ln E)",
    "L": "L, local similarity (BLOSUM62)",
    "B": "B, burial (CB within 8 Å)",
    "D": "D, residues from a gap",
}
_QUARTILE_COLOURS = "#d55e00", "#e69f00", "#009e73", "#0072b2"
_BLUE, _GREY = "#0072b2", "#999999"
_LOSS = "−ln P per pair (nats)"


def write_report(
    sample: pl.DataFrame, calibration: dict[str, Any], page: Path, folder: Path
) -> None:
    figures = {
        "figure_1": _deviations(sample),
        "figure_2b": _features(calibration),
        "figure_3a": _templates(calibration),
        "figure_3b": _bars(calibration["loss_by_model"], {"weighted"}),
        "choice_of_k": _choice_of_k(calibration),
    }
    images = {}
    for name, figure in figures.items():
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
        write_bytes(folder / f"{name}.png", png.getvalue())
        images[name] = base64.b64encode(png.getvalue()).decode()
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "pages"), autoescape=True)
    write_text(page, pages.get_template("training.html").render(images=images, **calibration))


def _panel(x_label: str) -> tuple[Figure, Axes]:
    figure = Figure((8, 3.6), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=_LOSS)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _deviations(sample: pl.DataFrame) -> Figure:
    figure = Figure((8, 6), layout="constrained")
    sizes, edges = np.abs(sample["deviation"].to_numpy()), np.linspace(0, 5, 26)
    for axes, (feature, title) in zip(
        figure.subplots(2, 2, sharey=True).flat, _FEATURE_TITLES.items()
    ):
        values = sample[feature].to_numpy()
        quartiles = np.array_split(np.argsort(values, kind="stable"), 4)
        for members, colour in zip(quartiles, _QUARTILE_COLOURS):
            density = np.histogram(sizes[members], edges)[0] / len(members) / edges[1]
            label = f"{values[members].min():.3g} to {values[members].max():.3g}"
            axes.plot(edges[:-1] + edges[1] / 2, density, color=colour, label=label)
        axes.set(title=title, xlabel="|native − template distance| (Å)", ylabel="density (1/Å)")
        axes.legend(title="quartile", frameon=False)
    return figure


def _bars(losses: dict[str, float], highlighted: set[str], x_label: str = "") -> Figure:
    figure, axes = _panel(x_label)
    colours = [_BLUE if name in highlighted else _GREY for name in losses]
    bars = axes.bar(
        [name.replace(" ", "\n", 1) for name in losses], list(losses.values()), color=colours
    )
    axes.bar_label(bars, fmt="%.3f", fontsize=7)
    axes.tick_params(axis="x", labelsize=8)
    return figure


def _features(calibration: dict[str, Any]) -> Figure:
    ranked = sorted(
        calibration["loss_by_features"].items(), key=lambda item: (len(item[0]), -item[1])
    )
    best_of_size = {len(name): name for name, _ in ranked if name}
    losses = {"prior": calibration["loss_by_model"]["prior"]}
    losses |= {name or "none": loss for name, loss in ranked}
    return _bars(losses, set(best_of_size.values()), "features of the σ table")


def _templates(calibration: dict[str, Any]) -> Figure:
    figure, axes = _panel("templates, best P-value first")
    labels = "equal weights", f"weights σ^−{calibration['k']}"
    for losses, label, colour in zip(
        calibration["loss_by_templates"].values(), labels, (_GREY, _BLUE)
    ):
        axes.plot(range(1, len(losses) + 1), losses, "o-", color=colour, label=label)
        axes.set_xticks(range(1, len(losses) + 1))
    axes.legend(frameon=False)
    return figure


def _choice_of_k(calibration: dict[str, Any]) -> Figure:
    figure, axes = _panel("k")
    losses = calibration["loss_by_k"]
    axes.plot(list(map(float, losses)), list(losses.values()), "o-", color=_BLUE)
    axes.axvline(calibration["k"], color=_GREY, linestyle=":")
    return figure
