"""Heights as they reach every job: mended, and judged fit for a search or not."""
