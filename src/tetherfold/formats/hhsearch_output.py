"""What hhsearch writes for -scores and -atab."""

import math
import re

import numpy as np

from tetherfold.protein.alignment import Alignment


def parse_scores(text: str) -> dict[str, float]:
    """The natural log of each template's best P-value."""
    best: dict[str, float] = {}
    for line in text.partition("LOG-EVAL\n")[2].splitlines():
        # Fixed widths: a very strong hit's numbers may touch. The column holds -1.443 ln P.
        name, bits = re.findall(r"^(\S+).*?(-?\d+\.\d{3})", line)[0]
        best[name] = min(best.get(name, math.inf), -float(bits) / 1.443)
    return best


def parse_alignments(text: str, log_pvalues: dict[str, float]) -> list[Alignment]:
    """The hits of an -atab file that have at least one matched pair."""
    alignments = []
    for record in text.split(">")[1:]:
        name = record.split(None, 1)[0]
        table = np.array(record.partition("probab\n")[2].split(), dtype=np.float32).reshape(-1, 5)
        if len(table):
            query, template = (table[:, :2].astype(np.int64) - 1).T
            alignments.append(Alignment(name, log_pvalues[name], query, template, table[:, 4]))
    return alignments
