"""The one description of each axis, metric, result and message, and the record format.

- `cell` is the table of axes, `settings` has the other options of a run, and `options` describes a flag.
- `results` has the results of timings, checks and hazards, with the table of metrics.
- `messages` has what the parent and its child processes say to each other.

Children import this package under the frameworks' own interpreters, so these are plain dataclasses. Pydantic
validates them, and is imported only by a parent that reads a record.
"""
