"""Steps that give targets their profiles and find their templates."""

import os
from contextlib import closing
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.library.store import Library
from tetherfold.pipeline.target_plan import Query
from tetherfold.profiles.loading import load_profile
from tetherfold.profiles.sources import find_profiles
from tetherfold.profiles.table import write_profiles
from tetherfold.protein.profile import Profile
from tetherfold.search.hits import write_hits
from tetherfold.search.searcher import Searcher
from tetherfold.settings import SearchSettings


def _cpu_seconds() -> float:
    """Of this process and of the programs that it ran."""
    return sum(os.times()[:4])


def search_batch(
    library: Path,
    state: str,
    search: SearchSettings,
    queries: list[Query],
    alignments: list[Path],
    enrich: bool,
    profiles: Path,
    hits: Path,
    pairs: Path,
) -> None:
    """A target's profile is the user's, else its alignment's, else borrowed from the library."""
    built = find_profiles(next(iter(alignments), None))
    used, found, problems, seconds = {}, {}, {}, {}
    with closing(Searcher(Library(library, state), search)) as searcher:
        for query in queries:
            target, start = query.target, _cpu_seconds()
            try:
                if target.problem:
                    raise InputError(target.problem)
                source = query.profile or built.get(target.name)
                profile = (
                    load_profile(source, target.sequence)
                    if source
                    else Profile.from_sequence(target.sequence)
                )
                used[target.name] = (
                    searcher.enriched(profile) if enrich and profile.neff <= 1 else profile
                )
                found[target.name] = searcher.search(used[target.name])
            except InputError as error:
                problems[target.name] = str(error)
            seconds[target.name] = _cpu_seconds() - start
    write_profiles(profiles, used)
    write_hits(hits, pairs, found, problems=problems, cpu_seconds=seconds)
