"""The sources of training patches."""
