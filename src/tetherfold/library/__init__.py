"""The chain store: building, updating, culling and fetching."""
