"""The one file of a library that ever changes. It names the current generation."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.formats.files import sync, write_text

FORMAT_VERSION = 1
_FILE_NAME = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    """`state` names the library's history; compacting starts a generation but keeps the state."""

    generation: int
    state: str
    updated: str
    structures: str
    profiles: str | None
    files: int
    chains: int
    sequences: int
    rejects: int
    format: int = FORMAT_VERSION

    def folder(self, library: Path) -> Path:
        return library / "generations" / str(self.generation)

    def write(self, library: Path) -> None:
        write_text(library / _FILE_NAME, json.dumps(asdict(self), indent=2) + "\n")
        sync(library)


def find_manifest(library: Path) -> Manifest | None:
    path = library / _FILE_NAME
    if not path.is_file():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT_VERSION:
            raise InputError(f"{library}: written in format {fields['format']}; upgrade tetherfold")
        return Manifest(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not the manifest of a tetherfold library") from error


def read_manifest(library: Path) -> Manifest:
    if manifest := find_manifest(library):
        return manifest
    raise InputError(f"{library}: no library here; make one with `tetherfold library build`")
