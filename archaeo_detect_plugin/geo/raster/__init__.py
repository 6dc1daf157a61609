"""Reading and writing single rasters."""
