"""Searching by example from the map."""
