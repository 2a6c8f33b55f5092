"""Measures a quantized model's accuracy, and finds where it is lost."""

from edgedl.reports.evaluation.measure import evaluate
from edgedl.reports.evaluation.reference import import_reference
from edgedl.reports.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate", "import_reference"]
