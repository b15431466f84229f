"""`Loader`: epochs of batches, drawn in this thread, in worker threads or in worker processes."""
