"""Finding sites in one raster."""
