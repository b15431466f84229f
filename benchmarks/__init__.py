"""The asv suites. They import nothing of hopbench, so a commit that is broken cannot stop their discovery."""

# The quick subset, as a pattern for `asv --bench`.
QUICK = r"^(kernels\.Uniform|correctness\.(Structure|Distribution))"
