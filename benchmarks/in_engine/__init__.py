"""Measurements that run in the engine's Python, on arrays."""
