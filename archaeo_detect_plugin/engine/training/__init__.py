"""Training a network from tiles on disk."""
