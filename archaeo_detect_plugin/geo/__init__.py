"""Rasters, polygons and coordinate systems, through GDAL."""
