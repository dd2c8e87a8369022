"""Multiple alignments in A3M format."""

import re
import string
from collections.abc import Iterable

from tetherfold.errors import InputError
from tetherfold.formats.fasta import split_records

_NO_INSERTIONS = str.maketrans("", "", string.ascii_lowercase)
_NO_PADDING = str.maketrans("", "", string.whitespace + ".*\0")
_ANNOTATION = re.compile(r"(ss|sa|aa)_(dssp|pred|conf)\b|\S*_consensus\b|Consensus$")


def parse_a3m(text: str) -> list[str]:
    """The aligned rows, query first, without annotations such as secondary structure."""
    records = [
        (header, body.translate(_NO_PADDING))
        for header, body in split_records(text.replace("\0", ""))
        if header is not None and not _ANNOTATION.match(header)
    ]
    if not records or not records[0][1]:
        raise InputError("not an A3M alignment: it has no sequence")
    width = len(without_insertions(records[0][1]))
    if not width:
        raise InputError("the first sequence is all lower case, which A3M reads as insertions")
    for header, row in records:
        columns = len(without_insertions(row))
        if columns != width:
            raise InputError(
                f"row {header[:40]!r} has {columns} columns, and the first has {width}"
            )
    return [row for _, row in records]


def without_insertions(row: str) -> str:
    return row.translate(_NO_INSERTIONS)


def format_a3m(named_rows: Iterable[tuple[object, str]]) -> str:
    return "".join(f">{name}\n{row}\n" for name, row in named_rows)
