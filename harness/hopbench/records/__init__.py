"""The result format, and the statistics of its timings."""
