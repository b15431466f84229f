"""Partitioned graphs: assigning nodes to partitions, writing the partitions, and opening one per rank."""
