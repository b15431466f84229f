"""The loader's worker threads and worker processes."""
