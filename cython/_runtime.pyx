# cython: language_level=3
"""The firmware's runtime and verifier app, compiled for the host."""

include "program.pxi"
include "app.pxi"
