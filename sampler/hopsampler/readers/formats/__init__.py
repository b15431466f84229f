"""One reader for every file format or dataset layout that is not a single table.

Every module has `find(path, options)`, which returns a `Source` if the path is in its format, and None otherwise.
"""
