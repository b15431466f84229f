"""Presenting results: terminal tables, Markdown summaries, data frames and the dashboard."""
