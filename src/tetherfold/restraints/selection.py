"""Which of a target's hits become its templates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile

import numpy as np
import polars as pl
from scipy.ndimage import uniform_filter1d

from tetherfold.errors import InputError
from tetherfold.formats.names import NameIndex
from tetherfold.library.store import Library
from tetherfold.profiles.query import Query
from tetherfold.protein.alignment import Alignment
from tetherfold.restraints.conformations import has_moved
from tetherfold.restraints.features import Template
from tetherfold.restraints.views import POSTERIOR, SAME, SCORE, Structure, View
from tetherfold.search.hits import Hit
from tetherfold.search.learned_track import LearnedTrack
from tetherfold.search.scoring import MATCH_THRESHOLD, Match, QueryScores
from tetherfold.settings import TemplateSettings

_CANDIDATES = 30
_COPY_IDENTITY = 0.95
_STRUCTURES_OF_A_SEQUENCE = 20
_NEW_DOMAIN = 25
_MIN_RESOLVED = 5
_BY_SCORE, _BY_IDENTITY = 3.0, 6.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """A template as the σ table and threading take it, and as the network does."""

    template: Template
    view: View


class TemplateChooser:
    def __init__(self, library: Library, settings: TemplateSettings, track: LearnedTrack) -> None:
        self._library, self._settings, self._track = library, settings, track
        # The index lists a sequence's best structure first.
        allowed = _allowed(library, settings).group_by("profile_digest", maintain_order=True)
        self._structures = dict(
            allowed.agg(pl.col("chain").head(_STRUCTURES_OF_A_SEQUENCE)).iter_rows()
        )

    def candidates(self, query: Query, hits: list[Hit]) -> list[Candidate]:
        """The best hits and any on a new domain, most identical residues first.

        A copy of a protein is one only if it shows another conformation.
        """
        scores, covered = self._track.for_query(query), np.zeros(len(query), bool)
        found: list[Candidate] = []
        for hit in hits:
            names, positions = (
                self._structures.get(hit.template_profile),
                hit.alignment.query_positions,
            )
            if not names or (
                len(found) >= _CANDIDATES and (~covered[positions]).sum() < _NEW_DOMAIN
            ):
                continue
            covered[positions] = True
            for match in self._matches(scores, hit, names[0]):
                for name in names[: None if len(found) < _CANDIDATES // 3 else 1]:
                    candidate = self._candidate(query, match, replace(hit.alignment, template=name))
                    if _is_new(candidate.view, [other.view for other in found]):
                        found.append(candidate)
        return sorted(found, key=lambda candidate: -candidate.view.features[:, SAME].sum())

    def _matches(self, scores: QueryScores, hit: Hit, name: str) -> Iterator[Match]:
        settings = self._settings
        if settings.aligner == "hhsearch" or settings.tracks != "learned":
            yield scores.along(replace(hit.alignment, template=name))
            return
        matches = scores.matches(name, MATCH_THRESHOLD)
        yield next(matches)
        yield from takewhile(scores.is_sure, islice(matches, settings.alternatives))

    def _candidate(self, query: Query, match: Match, hit: Alignment) -> Candidate:
        library, name = self._library, hit.template
        chain = library.chain(name)
        view = View.of(
            query, match, Structure.of(chain, library.letters(name)), library.searched_profile(name)
        )
        keeps_hit = self._settings.aligner == "hhsearch"
        alignment = (
            hit if keeps_hit else replace(match.alignment, template=name, log_pvalue=hit.log_pvalue)
        )
        return Candidate(Template(chain, library.burial(name), alignment), view)


def complementary(candidates: list[Candidate], count: int) -> list[Candidate]:
    """Greedily, those that add most where the ones already chosen are few or poor. The order stays."""
    if len(candidates) <= count:
        return candidates
    worth = np.array([_worth(candidate.view) for candidate in candidates])
    held = 0.1 * worth.max(axis=0) + 1e-3
    chosen: list[int] = []
    for _ in range(count):
        gains = np.log1p(worth / held).sum(axis=1)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        held += worth[chosen[-1]]
    return [candidates[k] for k in sorted(chosen)]


def _worth(view: View) -> np.ndarray:
    """How far each residue of a template can be trusted, beside another template's."""
    merit = _BY_SCORE * view.features[:, SCORE] + _BY_IDENTITY * view.features[:, SAME]
    blended = (uniform_filter1d(merit, 15) + merit[view.aligned].mean()) / 2
    return view.features[:, POSTERIOR] * np.exp(blended)


def _is_new(view: View, others: list[View]) -> bool:
    aligned = view.aligned
    copies = (
        other
        for other in others
        if np.mean(other.types[aligned] == view.types[aligned]) >= _COPY_IDENTITY
    )
    return aligned.sum() >= _MIN_RESOLVED and all(has_moved(other, view) for other in copies)


def _allowed(library: Library, settings: TemplateSettings) -> pl.DataFrame:
    index = library.index
    if settings.only:
        named = _named(index, settings.only)
        if unknown := set(settings.only).difference(*named):
            raise InputError(f"templates.only: {', '.join(sorted(unknown))} not in {library.path}")
        index = index.filter(pl.Series([bool(names) for names in named]))
    if settings.exclude:
        index = index.filter(pl.Series([not names for names in _named(index, settings.exclude)]))
    return index


def _named(index: pl.DataFrame, names: list[str]) -> list[set[str]]:
    """For each chain, the names that mean it or its whole entry."""
    lookup = NameIndex((name, name) for name in names).lookup
    return [
        {name for spelled, name in lookup(chain) + lookup(entry) if not spelled}
        for chain, entry in index["chain", "entry"].iter_rows()
    ]
