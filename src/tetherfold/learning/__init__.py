"""The networks, defined and trained in PyTorch. Training needs the `train` extra."""
