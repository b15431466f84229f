"""The asv suites. They import nothing of hopbench, so a commit that is broken cannot stop their discovery."""
