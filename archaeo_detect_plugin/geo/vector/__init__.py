"""Shapes: labels, outlines and detections."""
