"""Reports as pages: one file each, with no scripts and nothing to fetch, for a phone or a desk, light or dark.

A page's template extends `pages/frame.html.jinja`, and imports what it needs of `pages/parts.html.jinja`.
"""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined

from labelwright.files import atomic_write


def write_page(path: Path, package: str, template: str, /, **values: Any) -> None:
    """`template` is a file of `package`. Every value is shown as text, never as markup."""
    page = _environment(package).get_template(template).render(values)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PrefixLoader({"pages": PackageLoader(__name__, ".")}), PackageLoader(package, ".")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["commas"] = "{:,}".format
    return environment
