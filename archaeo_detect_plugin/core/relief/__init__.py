"""The formulas of the relief visualisations and of an object's height.

QGIS's process runs them with numpy for thumbnails, and the engine with torch for whole rasters.
"""
