"""The supervisor and resource probes. Nothing here knows about graphs."""
