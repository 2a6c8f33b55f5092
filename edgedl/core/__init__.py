"""Numbers, the tensor, the targets, and a network as plain data."""
