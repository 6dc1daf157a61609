"""Self-contained HTML reports. They load nothing, and hold no coordinates or paths."""
