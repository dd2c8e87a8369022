"""The closed schema of the configuration. Defaults and explanations are in config/config.yaml."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta

ESM = "facebook/esm2_t12_35M_UR50D"
"""The language model that the shipped network reads."""

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Finder = Literal["multitrack", "hhsearch", "both"]
Tracks = Literal["learned", "two", "three"]
Preset = Literal["fast", "default", "thorough"]
Protocol = Literal["restrained", "unrestrained", "threaded"]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class LibrarySettings(Section, frozen=True):
    path: Path | None
    structures: Path | None
    profiles: Path | None
    chains: Path | None
    exclude: Path | None
    released_before: date | None
    batch_size: Count


class CullSettings(Section, frozen=True):
    methods: list[Literal["xray", "nmr", "em"]]
    max_resolution: Positive | None
    max_r_factor: Positive | None
    min_length: Count
    max_length: Count
    max_identity: Annotated[float, Meta(gt=0, le=100)]


class TargetSettings(Section, frozen=True):
    fasta: Path | None
    profiles: Path | None
    natives: Path | None
    enrich: bool
    language_model: str | None
    fragments: Annotated[int, Meta(ge=0, le=1000)]


class AlignSettings(Section, frozen=True):
    database: Path | None
    evalues: Annotated[list[Positive], Meta(min_length=1)]
    prefilter: Literal["each_round", "once"]
    max_hits: Count
    gap_probability: Annotated[float, Meta(ge=0, le=0.25)]


class SearchSettings(Section, frozen=True):
    max_evalue: Positive | None
    prefilter: bool
    mact: Annotated[float, Meta(ge=0, lt=1)]
    secondary_structure: bool


class TrainSettings(Section, frozen=True):
    path: Path | None
    queries: Annotated[int, Meta(ge=4)] | None
    held_out: Count
    calibration_pairs: Count
    pseudocounts: Positive
    epochs: Positive
    batch_size: Count


class TemplateSettings(Section, frozen=True):
    finder: Finder
    aligner: Literal["multitrack", "hhsearch"]
    tracks: Tracks
    alternatives: Annotated[int, Meta(ge=0, le=20)]
    most: Count
    only: list[str]
    exclude: list[str]


class RestraintSettings(Section, frozen=True):
    source: Literal["network", "table"] | None
    weight: NonNegative
    k: Annotated[float, Meta(ge=0, le=50)] | None
    min_separation: Annotated[int, Meta(ge=1)] | None
    literal: bool
    export: bool


class ModelSettings(Section, frozen=True):
    preset: Preset
    protocol: Protocol
    batch_size: Count | None


class Settings(Section, frozen=True):
    results: Path
    seed: Annotated[int, Meta(ge=0)]
    parameters: Path | None
    library: LibrarySettings
    cull: CullSettings
    targets: TargetSettings
    align: AlignSettings
    search: SearchSettings
    train: TrainSettings
    templates: TemplateSettings
    restraints: RestraintSettings
    model: ModelSettings


def _path_settings(section: type[Section], prefix: str = "") -> Iterator[str]:
    for name, kind in get_type_hints(section).items():
        if isinstance(kind, type) and issubclass(kind, Section):
            yield from _path_settings(kind, f"{name}.")
        elif kind in (Path, Path | None):
            yield prefix + name


PATH_SETTINGS = tuple(_path_settings(Settings))


def to_plain(value: Any) -> Any:
    """Settings, or anything made of them, as JSON's types."""
    return msgspec.to_builtins(value, enc_hook=str)


def from_plain(value: Any, kind: Any) -> Any:
    """The reverse of `to_plain`. Text is read as the number or truth value that `kind` asks for."""
    return msgspec.convert(value, kind, strict=False, dec_hook=_to_path)


def _to_path(_: type, value: Any) -> Path:
    if not isinstance(value, str | int | Path) or value == "":
        raise TypeError("Expected a path")
    return Path(str(value)).expanduser()
