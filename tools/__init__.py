"""Development scripts that the Makefile runs."""
