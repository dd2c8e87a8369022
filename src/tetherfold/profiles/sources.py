"""Where users keep profiles: a folder of HHM and A3M files, or an HH-suite database."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.formats.ffindex import read_index, read_record
from tetherfold.formats.files import read_text, uncompressed_name, walk
from tetherfold.formats.names import PROFILE_SUFFIXES, stem_of
from tetherfold.hashing import file_checksum


@dataclass(frozen=True)
class ProfileSource:
    """A whole file or, with a `span` of (offset, size), one record of a database."""

    name: str
    path: str
    is_alignment: bool
    span: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.name})" if self.span else self.path

    def text(self) -> str:
        if self.span:
            return read_record(Path(self.path), *self.span).decode(errors="replace")
        return read_text(Path(self.path))

    def checksum(self) -> str:
        if self.span:
            return hashlib.sha256(read_record(Path(self.path), *self.span)).hexdigest()
        return file_checksum(Path(self.path))


def profile_file(path: Path | str) -> ProfileSource:
    name = str(path).rpartition("/")[2]
    is_alignment = not uncompressed_name(name).lower().endswith("hhm")
    return ProfileSource(stem_of(name, PROFILE_SUFFIXES) or name, str(path), is_alignment)


def find_profiles(location: Path | None) -> dict[str, ProfileSource]:
    """Profiles by name, under a folder or a database's prefix. An HHM is preferred to an A3M."""
    if location is None:
        return {}
    if location.is_dir():
        files = [(str(location / folder), name) for folder, name in walk(location)]
    else:
        indexes = (Path(f"{location}_{kind}.ffindex") for kind in ("hhm", "a3m"))
        files = [(str(index.parent), index.name) for index in indexes if index.exists()]
        if not files:
            raise InputError(f"{location}: neither a folder nor the prefix of an HH-suite database")
    found = []
    for folder, name in files:
        path = f"{folder}/{name}"
        if stem_of(name, PROFILE_SUFFIXES):
            found.append(profile_file(path))
        elif name.endswith(("_hhm.ffindex", "_a3m.ffindex")):
            data = path.removesuffix("ffindex") + "ffdata"
            for record, offset, size in read_index(Path(path)):
                stem = stem_of(record, PROFILE_SUFFIXES) or record
                found.append(
                    ProfileSource(stem, data, name.endswith("a3m.ffindex"), (offset, size))
                )
    return {source.name: source for source in sorted(found, key=lambda s: not s.is_alignment)}
