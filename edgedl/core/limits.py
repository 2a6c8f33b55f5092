"""Sizes past which input is refused, far above what fits on a chip."""

MAX_RANK = 8  # of a model's tensors; the image's tensor record has as many axes
MAX_ELEMENTS = 1 << 26  # in one tensor of a model
MAX_NODES = 10_000
MAX_MODEL_BYTES = 1 << 28  # a model's file, its image, and its arena
MAX_EXPONENT = 120  # either sign: 2^exponent stays a normal float32
