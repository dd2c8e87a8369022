"""The targets of a run, in batches, each with its profile and native structure."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tetherfold.formats.fasta import Target, read_targets
from tetherfold.formats.files import walk
from tetherfold.formats.names import STRUCTURE_SUFFIXES, safe_name, stem_of
from tetherfold.formats.tables import read_table
from tetherfold.hashing import file_checksum
from tetherfold.profiles.sources import ProfileSource, find_profiles
from tetherfold.settings import TargetSettings

# Starting a job costs as much as searching for five targets.
_FEWEST_BATCHES, _LARGEST_BATCH = 4, 50


@dataclass(frozen=True)
class TargetInput:
    """The checksum is there so that a changed profile, but not a touched one, reruns its search."""

    target: Target
    profile: ProfileSource | None = None
    checksum: str | None = None


@dataclass(frozen=True)
class Native:
    path: str
    checksum: str | None


def model_path(models: Path, target: str) -> Path:
    return models / target / "model_1.pdb"


class TargetPlan:
    def __init__(self, settings: TargetSettings, batch_size: int | None) -> None:
        targets = read_targets(settings.fasta) if settings.fasta else []
        size = batch_size or min(max(math.ceil(len(targets) / _FEWEST_BATCHES), 1), _LARGEST_BATCH)
        self.batches = [targets[start : start + size] for start in range(0, len(targets), size)]
        self._profiles = {
            _key(name): found for name, found in find_profiles(settings.profiles).items()
        }
        self._natives = {
            _key(stem): settings.natives / folder / name
            for folder, name in (walk(settings.natives) if settings.natives else [])
            if settings.natives and (stem := stem_of(name, STRUCTURE_SUFFIXES))
        }
        self.warnings = [
            f"{folder}: has no file for {len(lacking)} of {len(targets)} targets, such as {lacking[0]}"
            for folder, found in (
                (settings.profiles, self._profiles),
                (settings.natives, self._natives),
            )
            if folder and (lacking := [t.name for t in targets if _key(t.name) not in found])
        ]

    def residues(self, batch: int) -> list[int]:
        return [len(target.sequence) for target in self.batches[batch]]

    def inputs(self, batch: int) -> list[TargetInput]:
        sources = (
            (target, self._profiles.get(_key(target.name))) for target in self.batches[batch]
        )
        return [
            TargetInput(target, source, _checksum(source) if source else None)
            for target, source in sources
        ]

    def unaligned(self, batch: int) -> list[Target]:
        """The sound targets that have no profile of the user's."""
        return [
            t for t in self.batches[batch] if not t.problem and _key(t.name) not in self._profiles
        ]

    def natives(self, batch: int) -> dict[str, Native]:
        paths = (
            (target.name, self._natives.get(_key(target.name))) for target in self.batches[batch]
        )
        return {name: Native(str(path), _checksum(path)) for name, path in paths if path}


def forget_batches_with_lost_models(tables: Path, models: Path) -> None:
    """Snakemake cannot miss a model: a failed target has none, so no rule declares them."""
    for table in tables.glob("*.models.parquet"):
        rows = read_table(table, ["target", "status"]).iter_rows()
        built = (name for name, status in rows if status in ("ok", "faulty"))
        if not all(model_path(models, name).exists() for name in built):
            table.unlink()


def _key(name: str) -> str:
    return safe_name(name).casefold()


@cache
def _checksum(source: ProfileSource | Path) -> str | None:
    """None for a file that cannot be opened, which fails only its own target, later."""
    with suppress(OSError):
        return file_checksum(source) if isinstance(source, Path) else source.checksum()
    return None
