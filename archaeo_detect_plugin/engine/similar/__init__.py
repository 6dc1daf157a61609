"""Search by example: pretrained features, whitened by the raster's own statistics and compared by angle."""
