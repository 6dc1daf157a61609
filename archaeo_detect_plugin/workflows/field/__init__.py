"""The field list and its catalogue."""
