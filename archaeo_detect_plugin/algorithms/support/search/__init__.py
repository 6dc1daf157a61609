"""What the algorithms that search for sites share, and what their layers remember."""
