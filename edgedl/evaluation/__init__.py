"""Measures a quantized model's accuracy, and finds where it is lost."""

from edgedl.evaluation.measure import evaluate
from edgedl.evaluation.reference import import_reference
from edgedl.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate", "import_reference"]
