"""Relief visualisations of a terrain model."""
