"""The report as one HTML page, with no scripts and nothing to fetch."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from labelwright.files import atomic_write
from trainer.report import wording
from trainer.report.card import NOT_A_SAFEGUARD
from trainer.report.wording import Figures


def write_page(path: Path, report: Figures) -> None:
    environment = Environment(
        loader=PackageLoader("trainer.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.jinja").render(
        report=report, wording=wording, caveat=NOT_A_SAFEGUARD, zip=zip
    )
    with atomic_write(path) as file:
        file.write(page.encode())
