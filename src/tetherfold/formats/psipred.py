"""PSIPRED's vertical format, which Rosetta and most other tools read."""

import re

import numpy as np


def format_ss2(sequence: str, three_states: np.ndarray) -> str:
    """From probabilities of E, H and L; the file has them the other way round, with C for L."""
    rows = (
        f"{number:4} {letter} {'CHE'[row.argmax()]}  {row[0]:6.3f} {row[1]:6.3f} {row[2]:6.3f}\n"
        for number, (letter, row) in enumerate(zip(sequence, three_states[:, ::-1]), start=1)
    )
    return "# PSIPRED VFORMAT (tetherfold)\n\n" + "".join(rows)


def parse_psipred(text: str) -> tuple[str, str]:
    """The sequence, and its states where they are sure, else C. Both are empty for any other text."""
    rows = re.findall(r"(?m)^ *\d+ ([A-Z]) ([CHE]) +(\d\.\d+) +(\d\.\d+) +(\d\.\d+) *$", text)
    if rows:
        states = (state if max(map(float, chances)) >= 0.8 else "C" for _, state, *chances in rows)
        return "".join(row[0] for row in rows), "".join(states)
    confidences, letters, sequence = (
        "".join(re.findall(rf"(?m)^ *{label}: (\S+)", text)) for label in ("Conf", "Pred", "AA")
    )
    return sequence, "".join(
        state if digit >= "7" else "C" for state, digit in zip(letters, confidences)
    )
