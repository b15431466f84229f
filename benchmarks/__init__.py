"""The asv suites of hopbench itself."""

# The quick subset, as a pattern for `asv --bench`.
QUICK = r"^(kernels\.Uniform|correctness\.(Structure|Distribution))"
