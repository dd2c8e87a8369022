"""Multiple alignments in A3M format."""

import re
import string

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
    width = len(records[0][1].translate(_NO_INSERTIONS))
    if not width:
        raise InputError("the first sequence is all lower case, which A3M reads as insertions")
    for header, row in records:
        columns = len(row.translate(_NO_INSERTIONS))
        if columns != width:
            raise InputError(
                f"row {header[:40]!r} has {columns} columns, and the first has {width}"
            )
    return [row for _, row in records]


def format_a3m(rows: list[str]) -> str:
    return "".join(f">{number}\n{row}\n" for number, row in enumerate(rows))
