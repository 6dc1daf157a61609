"""What both processes share. Needs numpy only."""
