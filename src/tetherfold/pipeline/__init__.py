"""What the Snakefile needs: the configuration, the plan of a run, and its steps."""
