"""PSIPRED's vertical format, which Rosetta and most other tools read."""

import numpy as np


def format_ss2(sequence: str, three_states: np.ndarray) -> str:
    """From probabilities of E, H and L; the file has them the other way round, with C for L."""
    rows = (
        f"{number:4} {letter} {'CHE'[row.argmax()]}  {row[0]:6.3f} {row[1]:6.3f} {row[2]:6.3f}\n"
        for number, (letter, row) in enumerate(zip(sequence, three_states[:, ::-1]), start=1)
    )
    return "# PSIPRED VFORMAT (tetherfold)\n\n" + "".join(rows)
