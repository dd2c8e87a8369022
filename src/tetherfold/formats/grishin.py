"""Alignments in the format that Rosetta threads from."""

from tetherfold.protein.alignment import Alignment


def format_grishin(name: str, sequence: str, alignment: Alignment, template_sequence: str) -> str:
    """The whole target against the template's whole sequence."""
    rows, done = ["", ""], (0, 0)
    ends = len(sequence), len(template_sequence)
    for i, j in [*zip(alignment.query_positions, alignment.template_positions), ends]:
        ours, theirs = sequence[done[0] : i], template_sequence[done[1] : j]
        rows[0] += ours + "-" * len(theirs) + sequence[i : i + 1]
        rows[1] += "-" * len(ours) + theirs + template_sequence[j : j + 1]
        done = i + 1, j + 1
    return (
        f"## {name} {alignment.template}\n#\nscores_from_program: 0\n0 {rows[0]}\n0 {rows[1]}\n--\n"
    )
