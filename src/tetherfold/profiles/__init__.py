"""Sequence profiles: building, pseudocounts and column states."""
