"""Relief from heights: the filters that networks see through, and the visualisations that people look at."""
