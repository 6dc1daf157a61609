"""Finding more sites like some examples, and ranking candidates by their likeness to verdicts."""
