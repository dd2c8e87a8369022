"""Give a bare sequence a profile, from the profiles of the templates that it finds."""

from collections.abc import Iterable

import numpy as np

from tetherfold.protein.alignment import Alignment
from tetherfold.protein.profile import DEPTH, EMISSIONS, Profile, to_costs
from tetherfold.protein.residues import encode

MAX_EVALUE = 1e-3
MOST_HITS = 50
_OWN_WEIGHT = 0.15  # beside the closest template's 1
_IDENTITY_SHARPNESS = 10.0


def enriched(bare: Profile, relatives: Iterable[tuple[Alignment, Profile]]) -> Profile:
    """Each column is a mean of the aligned ones, weighted by posterior and by their hit's identity."""
    hits = list(relatives)
    if not hits:
        return bare
    types = encode(bare.sequence)
    identities = np.array([hit.identity(types, encode(profile.sequence)) for hit, profile in hits])
    total, weights = np.zeros((len(bare), DEPTH)), np.zeros((len(bare), 1))
    surest = np.zeros(len(bare))
    for (hit, profile), identity in zip(hits, identities):
        weight = hit.posteriors[:, None] ** 2 * np.exp(
            _IDENTITY_SHARPNESS * (identity - identities.max())
        )
        total[hit.query_positions] += weight * profile.probabilities[hit.template_positions]
        weights[hit.query_positions] += weight
        surest[hit.query_positions] = np.maximum(surest[hit.query_positions], hit.posteriors)
    borrowed = (1 - _OWN_WEIGHT) * surest[:, None]
    mixed = (1 - borrowed) * bare.probabilities + borrowed * total / np.maximum(weights, 1e-30)

    frequencies = mixed[:, EMISSIONS]
    entropies = -(frequencies * np.log(frequencies + 1e-30)).sum(axis=1)
    neff = np.exp(np.average(entropies, weights=surest + 1e-9))
    columns = bare.columns.copy()
    columns[:, :DEPTH] = to_costs(mixed)
    columns[:, DEPTH] = 1000 * (1 + (neff - 1) * surest)
    return Profile(bare.sequence, columns, round(float(neff), 1))
