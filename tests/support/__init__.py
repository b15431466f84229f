"""Helpers that several test files, or their child processes, share."""
