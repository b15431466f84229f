"""Cutting a graph into parts, and writing them."""
