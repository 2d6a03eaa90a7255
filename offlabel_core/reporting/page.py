"""Renders an audit as one HTML page that loads no resources and runs no scripts."""

import base64
import mimetypes
from collections.abc import Callable, Mapping

import jinja2


def render_page(
    package: str, template: str, values: Mapping[str, object], read_figure: Callable[[str], bytes]
) -> str:
    """Returns the page's HTML, with every value escaped and every figure embedded.

    Args:
      package: the package whose `templates` directory holds `template`.
      template: the file name of a Jinja template that extends `base.html`.
      values: the template's variables.
      read_figure: returns the content of a figure, given its file name.
    """

    def encode_figure(name: str) -> str:
        content = base64.b64encode(read_figure(name)).decode()
        return f"data:{mimetypes.guess_type(name)[0]};base64,{content}"

    loaders = [jinja2.PackageLoader(name) for name in (package, "offlabel_core.reporting")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "embedded": encode_figure,
        "thousands": "{:,}".format,
        "percent": lambda fraction: "–" if fraction is None else f"{fraction:.1%}",
        "decimal": lambda number: "–" if number is None else f"{number:.2f}",
    }
    return environment.get_template(template).render(values)
