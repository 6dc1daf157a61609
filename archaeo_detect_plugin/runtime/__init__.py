"""Finding, starting and talking to the engine."""
