"""Files, memory and devices, on each operating system."""
