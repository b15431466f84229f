"""Reads edge tables and node tables from delimited text, Parquet and NumPy files.

`read_columns.open_table` opens a file as a `Table`, and `column_roles` decides what its columns mean, with
`endpoints` guessing what no flag says. `node_ids`, `numbers` and `dates` convert the values. `readers.assembly` then
combines the tables into one graph, and `doubts` looks for signs of a wrong guess.
"""
