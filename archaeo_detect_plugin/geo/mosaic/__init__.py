"""A folder of raster tiles, read as one mosaic."""
