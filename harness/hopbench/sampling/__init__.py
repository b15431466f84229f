"""The spec, `Batch`, and the native sampler."""
