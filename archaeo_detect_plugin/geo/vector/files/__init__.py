"""Writing vector files without losing anything."""
