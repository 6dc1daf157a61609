"""Finding sites in a folder of tiles, in blocks that are stored as they finish."""
