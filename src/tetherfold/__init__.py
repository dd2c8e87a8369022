"""Comparative protein modelling under restraints learned from known structures."""
