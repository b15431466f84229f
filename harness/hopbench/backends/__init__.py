"""Backends: the samplers and loaders that hopbench can time and check.

Each framework is one folder, which holds its adapters, its manifest (the pinned environment, and what the rest of
hopbench must know about it) and its templates for `hopbench tune`. To add a framework, write such a folder and list
it in `registry.py`. Code that the adapters share is in `common/`.

Importing an adapter does not import its framework, which usually lives in another interpreter.
"""
