"""`hopbench doctor`: finds what on this machine would break a loader, and explains a program's crash or stall."""
