"""Clustering and classifying multispectral images."""
