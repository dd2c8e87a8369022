"""Steps that give targets their profiles and find their templates."""

import os
from contextlib import closing
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.library.store import Library
from tetherfold.pipeline.target_plan import TargetInput
from tetherfold.profiles.language_model import LanguageModel
from tetherfold.profiles.loading import load_profile
from tetherfold.profiles.local_structure import LocalStructurePredictor
from tetherfold.profiles.sources import find_profiles
from tetherfold.profiles.table import write_queries
from tetherfold.protein.profile import Profile
from tetherfold.search.hits import write_hits
from tetherfold.search.recognition import Recogniser
from tetherfold.settings import Finder, SearchSettings, Tracks


def _cpu_seconds() -> float:
    """Of this process and of the programs that it ran."""
    return sum(os.times()[:4])


def search_batch(
    library: Path,
    state: str,
    search: SearchSettings,
    finder: Finder,
    tracks: Tracks,
    inputs: list[TargetInput],
    alignments: list[Path],
    enrich: bool,
    language_model: str | None,
    finder_record: Path,
    local_structure: Path,
    language_model_head: Path,
    profiles: Path,
    hits: Path,
    pairs: Path,
) -> None:
    """A target's profile is the user's, else its alignment's, else predicted or borrowed."""
    built, opened = find_profiles(next(iter(alignments), None)), Library(library, state)
    if finder != "hhsearch" and opened.lacks_tracks:
        print(
            f"warning: every job is slow until you run once: tetherfold library compact {library}"
        )
    sources = [given.profile or built.get(given.target.name) for given in inputs]
    model = LanguageModel(language_model, language_model_head) if language_model else None
    predictor = LocalStructurePredictor(local_structure)
    used, found, problems, seconds = {}, {}, {}, {}
    with closing(
        Recogniser(opened, search, finder, tracks, finder_record, predictor)
    ) as recogniser:
        for given, source in zip(inputs, sources):
            target, start = given.target, _cpu_seconds()
            try:
                if target.problem:
                    raise InputError(target.problem)
                profile = (
                    load_profile(source, target.sequence)
                    if source
                    else Profile.from_sequence(target.sequence)
                )
                used[target.name] = recogniser.query(profile, enrich, model)
                found[target.name] = recogniser.search(used[target.name])
            except InputError as error:
                problems[target.name] = str(error)
            seconds[target.name] = _cpu_seconds() - start
    write_queries(profiles, used)
    write_hits(hits, pairs, found, problems=problems, cpu_seconds=seconds)
