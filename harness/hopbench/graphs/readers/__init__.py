"""Reading delimited edge lists and triples, Matrix Market files and TU folders.

`lines` decodes a file, `layout` works out how it is laid out from its first lines, `table` splits it
into columns, `ids` numbers the nodes, `numbers` reads values, and `delimited` makes the graph. A row is
never dropped or reinterpreted in silence: it is either accounted for in the notes, or an error with its line number.
"""
