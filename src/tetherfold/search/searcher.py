"""Search a library: the prefilter, then HHsearch on what passes. Every search goes through here."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from tetherfold.library.store import Library
from tetherfold.profiles.column_states import shipped_states
from tetherfold.profiles.context import with_context_pseudocounts
from tetherfold.protein.profile import Profile
from tetherfold.search import enrichment
from tetherfold.search.hhsearch import HHsearch
from tetherfold.search.hits import Hit, ranked
from tetherfold.search.method import log_pvalue_limit
from tetherfold.search.prefilter import SLACK, StateSequences, estimated_log_pvalues
from tetherfold.settings import SearchSettings


class Searcher:
    """Templates are the library's distinct sequences, numbered as in `Library.sequences`."""

    def __init__(self, library: Library, settings: SearchSettings) -> None:
        self._library, self._settings = library, settings
        self._names, self._digests, self._owners = (
            column.to_list()
            for column in library.sequences["chain", "profile_digest", "profile_of"]
        )
        self._hhsearch = HHsearch(self.profile)
        self.log_pvalue_limit = log_pvalue_limit(settings, len(self._names))

    def close(self) -> None:
        self._hhsearch.close()

    def profile(self, template: int) -> Profile:
        return self._library.profile(self._owners[template])

    @cached_property
    def _spelled(self) -> StateSequences:
        states, spans = self._library.column_states(self._owners)
        return StateSequences(
            shipped_states(), states, spans, self._library.sequences["neff"].to_numpy()
        )

    def enriched(self, bare: Profile) -> Profile:
        limit = math.log(enrichment.MAX_EVALUE / len(self._names))
        hits = self.search(bare, limit=limit)[: enrichment.MOST_HITS]
        relatives = (
            (hit.alignment, self._library.searched_profile(hit.alignment.template)) for hit in hits
        )
        return enrichment.enriched(bare, relatives)

    def search(
        self, query: Profile, among: np.ndarray | None = None, limit: float | None = None
    ) -> list[Hit]:
        """Hits, best first: `among` some templates only, or to another ln P `limit`, if given."""
        templates = np.arange(len(self._names)) if among is None else among
        limit = self.log_pvalue_limit if limit is None else limit
        if not len(templates):
            return []
        query = with_context_pseudocounts(query)
        estimates = np.full(len(self._names), -np.inf)
        if self._settings.prefilter:
            estimates[templates] = estimated_log_pvalues(query, self._spelled[templates])
        passing = templates[estimates[templates] <= limit + SLACK].tolist()
        if not passing:
            return []
        found = self._hhsearch.alignments(query, passing, limit, self._settings.mact)
        return ranked(
            [
                Hit(replace(alignment, template=self._names[k]), self._digests[k], estimates[k])
                for k, alignment in found.items()
            ]
        )
