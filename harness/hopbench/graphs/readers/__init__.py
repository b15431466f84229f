"""Reading users' files. `formats` finds a path's reader, which makes a `draft`, and `cache` keeps the graph.

For tables, `lines` decodes a text, `layout` finds its separator and header, `columns` says what each column is, `ids`
numbers the nodes, `numbers` and `dates` read values, and `assembly` puts them together. A row is never dropped or
reinterpreted in silence: it is either accounted for in the notes, or an error with its line number.
"""
