"""`hopbench tune`: a `problem`, its `space` of set-ups, a `search` in `attempt`s, and `advice` with `code`."""
