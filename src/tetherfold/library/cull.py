"""Choose a non-redundant set of good chains, as the PISCES server does."""

import polars as pl
import pyhmmer
from pyhmmer.easel import Alphabet, DigitalSequenceBlock, TextSequence

from tetherfold.library.store import Library
from tetherfold.settings import CullSettings

_METHODS = {"xray": "X-RAY", "nmr": "NMR", "em": "ELECTRON"}
# Identity means nothing in a chance alignment, or in one over a small part of both chains.
_MAX_EVALUE = 1e-6
_MIN_OVERLAP = 0.5


def cull(library: Library, criteria: CullSettings) -> pl.DataFrame:
    """Index rows, best resolution first; no two are more than `max_identity` percent identical.

    A limit that is set also drops the chains whose value is unknown.
    """
    passing = [pl.col("length").is_between(criteria.min_length, criteria.max_length)]
    if criteria.methods:
        names = [_METHODS[method] for method in criteria.methods]
        passing.append(pl.col("method").str.to_uppercase().str.contains_any(names))
    for column, limit in (
        ("resolution", criteria.max_resolution),
        ("r_work", criteria.max_r_factor),
    ):
        if limit is not None:
            passing.append(pl.col(column) <= limit)
    ranked = library.index.filter(passing).sort("resolution", "r_work", "chain", nulls_last=True)
    ranked = ranked.filter(pl.col("sequence_digest").is_first_distinct())
    if criteria.max_identity >= 100:
        return ranked
    sequences = {name: library.profile(name).sequence for name in ranked["chain"]}
    return ranked.filter(pl.col("chain").is_in(_dissimilar(sequences, criteria.max_identity / 100)))


def _dissimilar(sequences: dict[str, str], max_identity: float) -> list[str]:
    """Keep each sequence in turn, and strike out the later ones that resemble it."""
    amino: Alphabet = Alphabet.amino()
    remaining = {
        name: TextSequence(name=name, sequence=sequence).digitize(amino)
        for name, sequence in sequences.items()
    }
    pipeline = pyhmmer.plan7.Pipeline(amino, Z=1, E=_MAX_EVALUE)
    kept = []
    for name in sequences:
        if name not in remaining:
            continue
        kept.append(name)
        query = remaining.pop(name)
        for hit in pipeline.search_seq(query, DigitalSequenceBlock(amino, remaining.values())):
            alignment = hit.best_domain.alignment
            rows = alignment.hmm_sequence.upper(), alignment.target_sequence.upper()
            same = [a == b for a, b in zip(*rows) if a.isalpha() and b.isalpha()]
            overlaps = len(same) >= _MIN_OVERLAP * min(len(query), hit.length)
            if hit.evalue <= _MAX_EVALUE and overlaps and sum(same) > max_identity * len(same):
                del remaining[hit.name]
        pipeline.clear()
    return kept
