"""Relief visualisations, defined as in the Relief Visualization Toolbox (Kokalj and Somrak 2019)."""
