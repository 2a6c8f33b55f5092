"""Plants faults in the kernels, and counts those that `edgedl verify` finds without a model."""
