"""`hopbench run`: planning a matrix of cells, and timing each in supervised child processes."""
