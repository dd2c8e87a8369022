"""Steps that give targets their profiles and find their templates."""

import os
from contextlib import closing
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.library.store import Library
from tetherfold.pipeline.querying import Querier
from tetherfold.pipeline.target_plan import TargetInput
from tetherfold.profiles.sources import find_profiles
from tetherfold.profiles.table import write_queries
from tetherfold.search.hits import write_hits
from tetherfold.settings import Finder, SearchSettings, Tracks


def _cpu_seconds() -> float:
    """Of this process and of the programs that it ran."""
    return sum(os.times()[:4])


def search_batch(
    library: Path | None,
    state: str,
    search: SearchSettings,
    finder: Finder,
    tracks: Tracks,
    inputs: list[TargetInput],
    alignments: list[Path],
    enrich: bool,
    language_model: str | None,
    parameter_files: dict[str, Path],
    profiles: Path,
    hits: Path,
    pairs: Path,
) -> None:
    """A target's profile is the user's, else its alignment's, else predicted or borrowed."""
    built, opened = (
        find_profiles(next(iter(alignments), None)),
        Library(library, state) if library else None,
    )
    if opened and finder != "hhsearch" and opened.lacks_tracks:
        print(
            f"warning: every job is slow until you run once: tetherfold library compact {library}"
        )
    used, found, problems, seconds = {}, {}, {}, {}
    chosen = search, finder, tracks, enrich, language_model
    with closing(Querier(opened, parameter_files, *chosen)) as querier:
        for given in inputs:
            target, start = given.target, _cpu_seconds()
            try:
                source = given.profile or built.get(target.name)
                used[target.name], found[target.name] = querier(target, source)
            except InputError as error:
                problems[target.name] = str(error)
            seconds[target.name] = _cpu_seconds() - start
    write_queries(profiles, used)
    write_hits(hits, pairs, found, problems=problems, cpu_seconds=seconds)
