"""Steps that find templates for targets."""

import os
from contextlib import closing
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.library.store import Library
from tetherfold.pipeline.target_plan import Query
from tetherfold.profiles.loading import load_profile
from tetherfold.protein.profile import Profile
from tetherfold.search.hits import write_hits
from tetherfold.search.searcher import Searcher
from tetherfold.settings import SearchSettings


def _cpu_seconds() -> float:
    """Of this process and of the programs that it ran."""
    return sum(os.times()[:4])


def search_batch(
    library: Path, state: str, search: SearchSettings, queries: list[Query], hits: Path, pairs: Path
) -> None:
    found, problems, seconds = {}, {}, {}
    with closing(Searcher(Library(library, state), search)) as searcher:
        for query in queries:
            target, start = query.target, _cpu_seconds()
            try:
                if target.problem:
                    raise InputError(target.problem)
                bare = Profile.from_sequence(target.sequence)
                profile = load_profile(query.profile, target.sequence) if query.profile else bare
                found[target.name] = searcher.search(profile)
            except InputError as error:
                problems[target.name] = str(error)
            seconds[target.name] = _cpu_seconds() - start
    write_hits(hits, pairs, found, problems=problems, cpu_seconds=seconds)
