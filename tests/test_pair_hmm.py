from itertools import combinations, pairwise

import numpy as np
import pytest

from tetherfold.search.pair_hmm import EXTENSION, most_accurate_pairs, posteriors


def all_alignments(rows, columns):
    for size in range(min(rows, columns) + 1):
        for ours in combinations(range(rows), size):
            yield from (list(zip(ours, theirs)) for theirs in combinations(range(columns), size))


@pytest.mark.parametrize("seed", range(4))
def test_posteriors_are_sums_over_every_alignment(seed):
    random = np.random.default_rng(seed)
    scores, ours, theirs = random.normal(0, 2, (5, 6)), random.random((5, 2)), random.random((6, 2))
    total, used = 0, np.zeros((3, 5, 6))
    for pairs in all_alignments(5, 6):
        score, marks = sum(scores[pair] for pair in pairs), [(0, *pair) for pair in pairs]
        for (i, j), (k, m) in pairwise(pairs):
            if skipped := k - i + m - j - 2:
                score -= ours[i, 0] + theirs[j, 0] + ours[k, 1] + theirs[m, 1] + EXTENSION * skipped
                marks += [(1, i, j), (2, k, m)]
        total += np.exp(score)
        for mark in marks:
            used[mark] += np.exp(score)
    found = posteriors(scores, ours, theirs)
    assert found.log_total == pytest.approx(np.log(total), abs=1e-5)
    assert np.array([found.matched, found.opening, found.closing]) == pytest.approx(
        used / total, abs=1e-5
    )
    best = max(
        all_alignments(5, 6), key=lambda pairs: sum(found.matched[pair] - 0.1 for pair in pairs)
    )
    assert list(map(tuple, most_accurate_pairs(found.matched, 0.1))) == best


def test_a_long_close_pair_does_not_overflow():
    gaps = np.full((1500, 2), 2.0)
    found = posteriors(6 * np.eye(1500) - 2, gaps, gaps)
    assert found.log_total > 5000
    assert np.diagonal(found.matched) == pytest.approx(1, abs=0.03)
    assert found.matched.sum(axis=1).max() < 1.001


def test_of_two_long_domains_in_swapped_order_the_longer_is_aligned():
    scores, gaps = np.full((410, 410), -1.0), np.full((410, 2), 2.0)
    shorter, longer = np.arange(200), np.arange(210)
    scores[shorter, shorter + 210] = scores[longer + 200, longer] = 2
    matched = posteriors(scores, gaps, gaps).matched
    assert matched.sum() == pytest.approx(matched[longer + 200, longer].sum(), abs=0.1)
    assert matched.sum() == pytest.approx(210, abs=1)
