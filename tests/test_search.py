import shutil
from contextlib import closing

import numpy as np
import pytest
from support import ALIGNER, PREDICTOR, PROFILES, QUERIES, TARGETS, run, update

from tetherfold.formats.ffindex import write_database
from tetherfold.formats.files import read_text
from tetherfold.formats.hhm import format_hhm
from tetherfold.formats.hhsearch_output import parse_alignments, parse_scores
from tetherfold.formats.structure import read_chains
from tetherfold.profiles.context import with_context_pseudocounts
from tetherfold.profiles.hhsuite import executable
from tetherfold.profiles.local_structure import profile_inputs
from tetherfold.protein.alignment import Alignment
from tetherfold.protein.profile import Profile
from tetherfold.protein.residues import AMINO_ACIDS, encode
from tetherfold.restraints.selection import TemplateChooser
from tetherfold.search.hhsearch import HHsearch
from tetherfold.search.multitrack import query_tracks, template_tracks
from tetherfold.search.searcher import Searcher
from tetherfold.search.smith_waterman import best_local_scores
from tetherfold.search.structural import structural_posteriors
from tetherfold.settings import SearchSettings, TemplateSettings


def search(library, query, prefilter=True, evalue=1.0, **options):
    with closing(Searcher(library, SearchSettings(evalue, prefilter, 0.35))) as searcher:
        return searcher.search(query, **options)


def plain_smith_waterman(scores, opening, extension):
    match, across, down = np.full((3, len(scores) + 1, scores.shape[1] + 1), -999)
    for i, j in np.ndindex(scores.shape):
        match[i + 1, j + 1] = scores[i, j] + max(0, match[i, j], across[i, j], down[i, j])
        across[i + 1, j + 1] = max(match[i, j + 1] - opening, across[i, j + 1] - extension)
        down[i + 1, j + 1] = max(match[i + 1, j] - opening, down[i + 1, j] - extension)
    return min(max(match.max(), 0), 255)


@pytest.mark.parametrize("length", [1, 50, 64, 193, 300])
def test_striped_scores_are_smith_watermans(length):
    random = np.random.default_rng(length)
    query = random.integers(20, size=length)
    table = np.where(np.arange(20)[:, None] == query, 6, -5) + random.integers(-2, 3, (20, length))
    start = random.integers(max(length - 45, 1))
    piece = query[start : start + 45]
    templates = [
        query,
        np.delete(piece, slice(18, 27)),
        np.insert(piece, len(piece) // 2, [3] * 5),
        piece[::-1],
    ]
    bounds = np.cumsum([0, *map(len, templates)])
    spans = np.column_stack([bounds[:-1], bounds[1:]])
    ours = best_local_scores(table, np.concatenate(templates).astype(np.uint8), spans, 22, 2)
    assert ours.tolist() == [plain_smith_waterman(table[template], 22, 2) for template in templates]


@pytest.mark.parametrize("bare", [False, True])
def test_p_values_and_alignments_are_those_of_plain_hhsearch(library, tmp_path, bare):
    query = Profile.from_sequence(QUERIES["2qsi_B"].sequence) if bare else QUERIES["2qsi_B"]
    records = (
        (n, len(library.chain(n)), read_text(PROFILES / f"{n}.hhm.gz").encode())
        for n in sorted(library.index["chain"])
    )
    write_database(tmp_path / "db", records)
    (tmp_path / "query").write_bytes(
        f">q\n{query.sequence}\n".encode() if bare else format_hhm("q", query)
    )
    options = (
        "-e",
        0,
        "-E",
        1,
        "-p",
        0,
        "-z",
        0,
        "-b",
        0,
        "-alt",
        1,
        "-v",
        0,
        "-scores",
        "scores",
        "-atab",
        "pairs",
    )
    run(executable(), "-i", "query", "-d", "db", *options, cwd=tmp_path)
    theirs = parse_alignments(
        (tmp_path / "pairs").read_text(), parse_scores((tmp_path / "scores").read_text())
    )
    ours = {
        hit.alignment.template: hit.alignment for hit in search(library, query, prefilter=False)
    }
    assert len(ours) >= 10
    assert set(ours) == {alignment.template for alignment in theirs}
    for expected in theirs:
        found = ours[expected.template]
        assert found.log_pvalue == pytest.approx(expected.log_pvalue, abs=0.02)
        assert np.array_equal(found.template_positions, expected.template_positions)
        assert found.posteriors == pytest.approx(expected.posteriors, abs=0.01)


@pytest.mark.parametrize("name", QUERIES)
def test_the_prefilter_keeps_the_significant_hits_and_judges_each_pair_alone(library, name):
    def found(**options):
        hits = search(library, QUERIES[name], evalue=1e-3, **options)
        return {
            hit.alignment.template: (hit.alignment.log_pvalue, hit.estimated_log_pvalue)
            for hit in hits
        }

    fast = found()
    assert len(fast) >= 12
    assert set(fast) == set(found(prefilter=False))
    assert found(among=np.arange(0, 48, 2)) | found(among=np.arange(1, 48, 2)) == fast


def test_a_hit_whose_e_value_underflows_is_found():
    profile = Profile.from_sequence(
        "".join(np.random.default_rng(0).choice(list(AMINO_ACIDS), 1200))
    )
    with closing(HHsearch(lambda _: profile)) as hhsearch:
        (alignment,) = hhsearch.alignments(
            with_context_pseudocounts(profile), [0], -5, 0.35
        ).values()
    assert len(alignment.posteriors) == 1200
    assert alignment.log_pvalue < -750


def tracks_of(profile):
    return query_tracks(profile_inputs(profile), PREDICTOR(profile_inputs(profile)))


def test_realigning_brings_hits_nearer_their_structural_alignments(library):
    before, after = [], []
    for name, query in QUERIES.items():
        realign = ALIGNER.for_query(tracks_of(query))
        (native,) = read_chains(TARGETS / "natives" / f"{name}.pdb.gz")
        for hit in (hit.alignment for hit in search(library, query, evalue=1e-3)):
            truth = structural_posteriors(native.ca, library.chain(hit.template).ca, hit).matched
            tracks = template_tracks(
                profile_inputs(library.profile(hit.template)), library.letters(hit.template)
            )
            for shares, found in ((before, hit), (after, realign(hit, tracks))):
                shares.append(
                    truth[found.query_positions, found.template_positions].sum() / truth.sum()
                )
    assert np.mean(after) > np.mean(before) > 0.7


def test_a_structural_alignment_mends_a_shifted_seed(chains):
    chain = chains["3lua_A"]
    theirs = np.arange(len(chain) - 2)
    seed = Alignment("", 0.0, theirs + 2 * (theirs > 80), theirs, np.ones(len(theirs)))
    assert np.diagonal(structural_posteriors(chain.ca, chain.ca + 5, seed).matched).min() > 0.9


@pytest.mark.parametrize("name", QUERIES)
def test_an_enriched_profile_is_nearer_the_true_one_than_the_sequence_is(library, name):
    true, bare = QUERIES[name], Profile.from_sequence(QUERIES[name].sequence)
    with closing(Searcher(library, SearchSettings(1.0, True, 0.1))) as searcher:
        enriched = searcher.enriched(bare)
        stranger = Profile.from_sequence("GP" * 20)
        assert searcher.enriched(stranger) is stranger
    assert enriched.frequencies.sum(axis=1) == pytest.approx(1, abs=0.02)
    errors = [np.abs(profile.frequencies - true.frequencies).sum() for profile in (enriched, bare)]
    assert errors[0] < 0.6 * errors[1]


def chosen(library, sequence, hits, most=10, only=(), exclude=()):
    chooser = TemplateChooser(
        library, TemplateSettings("multitrack", most, list(only), list(exclude)), ALIGNER
    )
    tracks = tracks_of(Profile.from_sequence(sequence))
    return [template.chain.name for template in chooser.choose(encode(sequence), tracks, hits)]


def test_copies_do_not_fill_the_template_list_but_can_be_named(family, tmp_path):
    text = read_text(family / "1sem_A.pdb.gz")
    for copy in range(10):
        shutil.copy(family / "1sem_A.pdb.gz", family / f"9cp{copy}.pdb.gz")
        (family / f"9mu{copy}.pdb").write_text("".join(text.splitlines(True)[: -1 - 4 * copy]))
    library, query = update(tmp_path / "library", family, PROFILES), QUERIES["1zx6_A"]
    hits = search(library, query)
    default = chosen(library, query.sequence, hits)
    assert len(default) == 10
    assert sum(name[0] == "9" or name == "1sem_A" for name in default) == 1
    assert chosen(library, query.sequence, hits, only=["9CP7"]) == ["9cp7_A"]
    assert default[0] not in chosen(library, query.sequence, hits, exclude=default[:1])


def test_each_domain_gets_a_template(library):
    sequence = QUERIES["3h1g_A"].sequence + "GSGSG" + QUERIES["1zx6_A"].sequence
    templates = chosen(library, sequence, search(library, Profile.from_sequence(sequence)), most=2)
    families = {library.index.filter(chain=name)["path"][0].partition("/")[0] for name in templates}
    assert families == {"response_regulator", "sh3"}
