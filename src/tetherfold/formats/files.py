"""Reading users' files, and writing ours so that no one sees them half done."""

import fcntl
import gzip
import lzma
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tetherfold.errors import InputError

_DECOMPRESSORS = {".gz": gzip.decompress, ".xz": lzma.decompress}


def uncompressed_name(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if f"{dot}{suffix}".lower() in _DECOMPRESSORS else name


def read_text(path: Path) -> str:
    """The text of a file, decompressed if its name says so, with Unix line ends."""
    try:
        data = _DECOMPRESSORS.get(path.suffix.lower(), bytes)(path.read_bytes())
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put the name of the file at fault before any input error raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, on disk, once the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def walk(folder: Path) -> Iterator[tuple[str, str]]:
    """Every file's folder, relative to `folder`, and name; hidden folders are passed over."""

    def refuse(error: OSError) -> None:
        # Going on would make an unreadable folder's entries look deleted.
        raise InputError(f"{error.filename}: {error.strerror}")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(name for name in folders if name[0] != ".")
        if real not in seen:
            seen.add(real)
            relative = os.path.relpath(parent, folder)
            yield from ((relative, name) for name in sorted(names))


@contextmanager
def locked(path: Path, busy: str) -> Iterator[int]:
    """Hold a lock that the system releases when its holders end, however they end."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(busy) from error
        yield file.fileno()
