"""`Graph`, its on-disk store, readers and generators."""
