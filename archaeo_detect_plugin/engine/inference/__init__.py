"""From a block of a raster to the objects in it."""
