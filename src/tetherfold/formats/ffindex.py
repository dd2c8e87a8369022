"""HH-suite's databases: records in one file, found through a sorted index."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from tetherfold.errors import InputError
from tetherfold.formats.files import read_text


def read_index(path: Path) -> Iterator[tuple[str, int, int]]:
    """Each record's name, offset and size."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        try:
            name, offset, size = line.split("\t")
            yield name, int(offset), int(size)
        except ValueError as error:
            raise InputError(f"{path}: line {number} is not 'name, offset, size'") from error


def read_record(path: Path, offset: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size).rstrip(b"\0")


def write_database(prefix: Path, records: Iterable[tuple[str, int, bytes]]) -> None:
    """The smallest database hhsearch accepts, from (name, length, HHM text).

    hhsearch reads only names and lengths from the column-state index, so its data is a stub.
    """
    profiles, lengths = [], []
    with Path(f"{prefix}_hhm.ffdata").open("wb") as data:
        for name, length, text in records:
            profiles.append(f"{name}\t{data.tell()}\t{len(text) + 1}\n")
            lengths.append(f"{name}\t0\t{length + 1}\n")
            data.write(text + b"\0")
    Path(f"{prefix}_hhm.ffindex").write_text("".join(sorted(profiles)))
    Path(f"{prefix}_cs219.ffindex").write_text("".join(sorted(lengths)))
    Path(f"{prefix}_cs219.ffdata").write_bytes(b"\0")
