"""Writing results safely, and styling them."""
