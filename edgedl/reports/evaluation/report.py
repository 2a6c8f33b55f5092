"""Writes an evaluation as one HTML page that needs no other file, script or network."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph
from edgedl.core.targets import Target
from edgedl.reports.evaluation import plots
from edgedl.reports.evaluation.results import Evaluation
from edgedl.support.text import printable

_MOST_CLASSES = 100


def render(title: str, graph: Graph, result: Evaluation, chip: Target) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    image = compile_graph(graph, chip)
    page = environment.get_template("report.html.jinja").render(
        title=title,
        result=result,
        chip=chip,
        image=image,
        show_confusion=0 < len(result.classes or []) <= _MOST_CLASSES,
        errors=plots.error_plot(result.layers),
        activations=plots.activation_plot(result.layers),
        weights=plots.weight_plot(graph),
        blocks=plots.arena_blocks(image),
    )
    return printable(page)
