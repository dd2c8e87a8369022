"""Which of a target's hits become its templates."""

from dataclasses import replace

import numpy as np
import polars as pl

from tetherfold.errors import InputError
from tetherfold.formats.names import NameIndex
from tetherfold.library.store import Library
from tetherfold.profiles.local_structure import profile_inputs
from tetherfold.restraints.features import Template
from tetherfold.search.hits import Hit
from tetherfold.search.multitrack import MultitrackAligner, template_tracks
from tetherfold.settings import TemplateSettings

_CANDIDATES = 30
_COPY_IDENTITY = 0.95
_NEW_DOMAIN = 25
_MIN_RESOLVED = 5


class TemplateChooser:
    def __init__(
        self, library: Library, settings: TemplateSettings, aligner: MultitrackAligner | None
    ) -> None:
        """With no `aligner`, templates keep HHsearch's alignments."""
        self._aligner = aligner
        self._library, self._most = library, settings.most
        index = library.index
        if settings.only:
            named = _named(index, settings.only)
            if unknown := set(settings.only).difference(*named):
                raise InputError(
                    f"templates.only: {', '.join(sorted(unknown))} not in {library.path}"
                )
            index = index.filter(pl.Series([bool(names) for names in named]))
        if settings.exclude:
            index = index.filter(
                pl.Series([not names for names in _named(index, settings.exclude)])
            )
        # The index lists a sequence's best structure first; another is used only when it is named.
        self._structures = dict(index.reverse()["profile_digest", "chain"].iter_rows())

    def choose(self, types: np.ndarray, tracks: np.ndarray, hits: list[Hit]) -> list[Template]:
        """Most identical residues first. Each domain gets a place; copies of a protein do not."""
        candidates = sorted(
            self._candidates(types, tracks, hits), key=lambda t: -_identical_residues(types, t)
        )
        covered = np.zeros(len(types), bool)
        pioneers = [template for template in candidates if _opens_domain(template, covered)]
        rest = [template for template in candidates if template not in pioneers]
        chosen = (pioneers + rest)[: self._most]
        return [template for template in candidates if template in chosen]

    def _candidates(self, types: np.ndarray, tracks: np.ndarray, hits: list[Hit]) -> list[Template]:
        realign = self._aligner.for_query(tracks) if self._aligner else None
        candidates: list[Template] = []
        rows = np.empty((0, len(types)))
        covered = np.zeros(len(types), bool)
        for hit in hits:
            name, alignment = self._structures.get(hit.template_profile), hit.alignment
            is_new = (~covered[alignment.query_positions]).sum() >= _NEW_DOMAIN
            if name is None or (len(candidates) >= _CANDIDATES and not is_new):
                continue
            covered[alignment.query_positions] = True
            chain = self._library.chain(name)
            if realign:
                inputs = profile_inputs(self._library.searched_profile(name))
                alignment = realign(alignment, template_tracks(inputs, self._library.letters(name)))
            row = alignment.onto_query(np.where(chain.resolved, chain.types, np.nan), len(types))
            resolved = ~np.isnan(row)
            if (
                resolved.sum() < _MIN_RESOLVED
                or ((rows == row).sum(axis=1) >= _COPY_IDENTITY * resolved.sum()).any()
            ):
                continue
            rows = np.vstack([rows, row])
            candidates.append(
                Template(chain, self._library.burial(name), replace(alignment, template=name))
            )
        return candidates


def _identical_residues(types: np.ndarray, template: Template) -> int:
    chain, alignment = template.chain, template.alignment
    same = types[alignment.query_positions] == chain.types[alignment.template_positions]
    return int((same & chain.resolved[alignment.template_positions]).sum())


def _opens_domain(template: Template, covered: np.ndarray) -> bool:
    alignment = template.alignment
    positions = alignment.query_positions[template.chain.resolved[alignment.template_positions]]
    opens = not covered.any() or (~covered[positions]).sum() >= _NEW_DOMAIN
    covered[positions] |= opens
    return bool(opens)


def _named(index: pl.DataFrame, names: list[str]) -> list[set[str]]:
    """For each chain, the names that mean it or its whole entry."""
    lookup = NameIndex((name, name) for name in names).lookup
    return [
        {name for spelled, name in lookup(chain) + lookup(entry) if not spelled}
        for chain, entry in index["chain", "entry"].iter_rows()
    ]
