"""What several workflows need."""
