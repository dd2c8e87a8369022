"""HH-suite's profile format."""

import io
import re

import numpy as np

from tetherfold.compiled import kernel
from tetherfold.errors import InputError
from tetherfold.protein.profile import BACKGROUND_COSTS, DEPTH, FIELDS, IMPOSSIBLE, Profile
from tetherfold.protein.residues import AMINO_ACIDS

_LABELS = (
    "#\nNULL   " + "\t".join(map(str, BACKGROUND_COSTS)) + "\n"
    "HMM    " + "\t".join(AMINO_ACIDS) + "\n"
    "       M->M\tM->I\tM->D\tI->M\tI->I\tD->M\tD->D\tNeff\tNeff_I\tNeff_D\n"
    "       0\t*\t*\t0\t*\t0\t*\t*\t*\t*\t\n"
)
_TAB, _NEWLINE, _SPACE, _STAR, _ZERO = b"\t\n *0"


def parse_hhm(text: str) -> Profile:
    """The first profile in the text. Its annotations and sample sequences are dropped."""
    header, _, rest = text.partition("\nHMM ")
    length = re.search(r"^LENG\s+(\d+)", header, re.MULTILINE)
    neff = re.search(r"^NEFF\s+(\d+\.?\d*)", header, re.MULTILINE)
    if not (rest and length and neff):
        raise InputError("not an HHM profile: its LENG, NEFF or HMM line is missing")
    body = rest.partition("\n//")[0].replace("*", str(IMPOSSIBLE))
    lines = [line for line in body.split("\n") if line.strip()][3:]
    if not lines or len(lines) != 2 * int(length[1]):
        raise InputError(f"the profile declares {length[1]} columns but has {len(lines) // 2}")
    try:
        emissions = np.loadtxt(
            io.StringIO("\n".join(lines[::2])), int, usecols=range(2, 22), ndmin=2
        )
        rest_of_column = np.loadtxt(
            io.StringIO("\n".join(lines[1::2])), int, usecols=range(10), ndmin=2
        )
    except ValueError as error:
        raise InputError(f"a profile column is malformed: {error}") from error
    columns = np.hstack([emissions, rest_of_column]).clip(0, IMPOSSIBLE).astype(np.uint16)
    columns[:, DEPTH:][columns[:, DEPTH:] == IMPOSSIBLE] = 0
    sequence = re.sub(f"[^{AMINO_ACIDS}]", "X", "".join(line[0] for line in lines[::2]).upper())
    return Profile(sequence, columns, float(neff[1]))


def format_hhm(
    name: str, profile: Profile, has_pseudocounts: bool = False, states: np.ndarray | None = None
) -> bytes:
    """HHsearch adds no emission pseudocounts to a profile that says it has them.

    `states` are each residue's chances of E, H and L, which are written as a prediction.
    """
    header = (
        f"HHsearch 1.5\nNAME  {name}\nLENG  {len(profile)} match states\nNEFF  {profile.neff:.1f}\n"
        + ("PCT   true\n" if has_pseudocounts else "")
        + f"SEQ\n{'' if states is None else _prediction(states)}>{name}\n{profile.sequence}\n{_LABELS}"
    )
    letters = np.frombuffer(profile.sequence.encode(), np.uint8)
    return header.encode() + _format_columns(letters, profile.columns.copy()).tobytes() + b"//\n"


def _prediction(states: np.ndarray) -> str:
    """Confidence is PSIPRED's: the best state's lead over the second, in tenths."""
    letters = np.frombuffer(b"EHC", np.uint8)[states.argmax(axis=1)]
    lead = np.diff(np.sort(states, axis=1)[:, 1:])[:, 0]
    digits = (_ZERO + (10 * lead).clip(0, 9)).astype(np.uint8)
    return f">ss_pred\n{letters.tobytes().decode()}\n>ss_conf\n{digits.tobytes().decode()}\n"


@kernel
def _put_number(text: np.ndarray, at: int, number: int) -> int:
    if number == IMPOSSIBLE:
        text[at] = _STAR
        end = at + 1
    else:
        end = at + 1 + (number > 9) + (number > 99) + (number > 999) + (number > 9999)
        for place in range(end - 1, at - 1, -1):
            text[place] = _ZERO + number % 10
            number //= 10
    text[end] = _TAB
    return end + 1


@kernel
def _format_columns(letters: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # Compiled, because every search writes out each template that passes the prefilter.
    text = np.empty(len(letters) * (6 * FIELDS + 24), np.uint8)
    at = 0
    for i in range(len(letters)):
        text[at], text[at + 1] = letters[i], _SPACE
        at = _put_number(text, at + 2, i + 1)
        for field in range(FIELDS):
            if field == len(AMINO_ACIDS):
                at = _put_number(text, at, i + 1) + 1
                text[at - 2], text[at - 1] = _NEWLINE, _SPACE
            at = _put_number(text, at, int(np.int64(columns[i, field])))
        text[at], text[at + 1] = _NEWLINE, _NEWLINE
        at += 2
    return text[:at]
