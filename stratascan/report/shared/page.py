"""Self-contained HTML pages. Templates escape all text."""

from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from stratascan.core.terminal import printable


def render_page(template: str, **context: Any) -> str:
    """Fill a template of ``report/templates``, which extends ``base.html`` and needs ``title``."""
    environment = Environment(
        loader=PackageLoader("stratascan.report"),
        autoescape=True,
        finalize=_without_control_codes,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(version=version("stratascan"), **context)


def _without_control_codes(value: Any) -> Any:
    return printable(value) if type(value) is str else value  # Markup has been through here.
