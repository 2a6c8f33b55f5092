"""Fills in the templates of generated firmware sources."""

import jinja2

from edgedl.files import c_text

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("edgedl.deploy"),
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    comment=c_text.comment, literal=c_text.array_literal, string=c_text.string_literal
)


def render(template: str, /, **facts: object) -> bytes:
    return _templates.get_template(f"{template}.jinja").render(facts).encode()
