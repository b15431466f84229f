"""Reads graphs from users' files.

`load` is the entry point. `registry` picks the reader for a path: one of `formats`, or else `tables`. The reader
returns a `Draft`, which is turned into a `Graph` and stored in the `cache`.
"""
