"""Classifying pixels by their spectra, after Gonçalves, de Andrade Netto and Zullo Júnior (1996)."""
