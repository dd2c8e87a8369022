"""The state that the library will be in once this run has updated it."""

import json
import os
from dataclasses import asdict, dataclass

from tetherfold.errors import InputError
from tetherfold.hashing import digest
from tetherfold.library.changes import find_changes
from tetherfold.library.manifest import find_manifest, read_manifest
from tetherfold.library.sources import Wanted
from tetherfold.settings import LibrarySettings


@dataclass(frozen=True)
class LibraryPlan:
    """`update` names the pending update, if there is one; `batch_bytes` sizes its jobs."""

    state: str
    files: int
    update: str | None = None
    batch_bytes: tuple[int, ...] = ()


def wanted_from(settings: LibrarySettings) -> Wanted:
    assert settings.path and settings.structures
    # Leaving the profiles out of an update is far more often forgetfulness than a wish to lose them.
    manifest = find_manifest(settings.path)
    if manifest and manifest.profiles and not settings.profiles:
        raise InputError(
            f"{settings.path}: was built with the profiles in {manifest.profiles}; "
            "give them again, or build a new library to do without"
        )
    structures, profiles = (
        settings.structures.absolute(),
        settings.profiles and settings.profiles.absolute(),
    )
    return Wanted(structures, profiles, settings.chains, settings.exclude, settings.released_before)


def plan_library(settings: LibrarySettings, is_main_process: bool) -> LibraryPlan:
    """A cluster job reads the Snakefile again, and takes the plan from the environment."""
    variable = f"TETHERFOLD_PLAN_{digest(str(settings))}"
    if not is_main_process and variable in os.environ:
        return LibraryPlan(**json.loads(os.environ[variable]))
    plan = _survey(settings)
    os.environ[variable] = json.dumps(asdict(plan))
    return plan


def _survey(settings: LibrarySettings) -> LibraryPlan:
    if not settings.path:
        return LibraryPlan("", 0)
    if not settings.structures:
        manifest = read_manifest(settings.path)
        return LibraryPlan(manifest.state, manifest.files)
    changes = find_changes(settings.path, wanted_from(settings))
    files = len(changes.kept) + len(changes.added)
    if not changes.pending:
        return LibraryPlan(changes.state, files)
    sizes = [sum(source.size for source in batch) for batch in changes.batches(settings.batch_size)]
    update = digest(changes.state, changes.base, settings.batch_size)
    return LibraryPlan(changes.state, files, update, tuple(sizes))
