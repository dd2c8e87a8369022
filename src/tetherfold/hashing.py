"""Hashes that stay the same across runs, machines and versions."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    """Sixteen hex digits for bytes and JSON-like values."""
    hasher = hashlib.sha256()
    for part in parts:
        if not isinstance(part, bytes):
            part = json.dumps(part, sort_keys=True, default=str).encode()
        hasher.update(len(part).to_bytes(8, "little") + part)
    return hasher.hexdigest()[:16]


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
