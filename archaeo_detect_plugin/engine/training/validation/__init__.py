"""Checking a network during training."""
