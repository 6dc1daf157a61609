"""Scoring detections against an inventory."""
