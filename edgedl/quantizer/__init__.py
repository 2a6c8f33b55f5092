"""Turns a float graph into a quantized one. recipe.py puts the steps, one to a module, in order."""

from edgedl.quantizer.options import Options
from edgedl.quantizer.plausibility import check_range
from edgedl.quantizer.recipe import quantize_graph

__all__ = ["Options", "check_range", "quantize_graph"]
