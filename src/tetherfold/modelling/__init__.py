"""The modelling engine: conformations, cost terms, moves and protocols."""
