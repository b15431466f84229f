"""Instructions per batch, counted under Valgrind. Unlike a time, a count does not depend on the machine's load."""
