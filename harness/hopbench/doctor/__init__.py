"""`hopbench doctor`: what on this machine will break a loader, and what is wrong with a program of the user's."""
