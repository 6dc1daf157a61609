"""Relief with torch: the filters that networks see through, and visualisations of whole rasters."""
