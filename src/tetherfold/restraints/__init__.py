"""From alignments to distance restraints, and the training behind them."""
