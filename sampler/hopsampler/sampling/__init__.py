"""The samplers, their input (`Spec` and seeds) and their output (`Batch`)."""
