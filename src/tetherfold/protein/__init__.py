"""Chain and alignment types, geometry, secondary structure and scores."""
