"""Alignments in the format that Rosetta threads from."""

from tetherfold.protein.alignment import Alignment


def format_grishin(name: str, sequence: str, alignment: Alignment, template_sequence: str) -> str:
    """The whole target against the template's whole sequence."""
    ours, theirs = alignment.rows(sequence, template_sequence)
    return f"## {name} {alignment.template}\n#\nscores_from_program: 0\n0 {ours}\n0 {theirs}\n--\n"
