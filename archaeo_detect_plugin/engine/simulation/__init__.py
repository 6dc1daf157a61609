"""Simulated sites, look-alikes and survey effects, set into real terrain."""
