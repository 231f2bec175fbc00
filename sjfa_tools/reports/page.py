"""HTML pages that need no other file. Their templates escape every text."""

import base64
from pathlib import Path
from typing import Any

from sjfa_tools import __version__
from sjfa_tools.errors import FileError
from sjfa_tools.formats.names import printable
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.reports.plots import svg_of

_START = '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="sjfa-tools">'


def is_page(path: Path) -> bool:
    return head(path).replace(b"\r", b"").startswith(_START.encode())


def prepare_page(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileError(path, "the name of a report must end in .html")
    prepare_output(path, "a report of sjfa's", is_page)


def write_page(path: Path, template: str, **values: Any) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("sjfa_tools.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(str(value)) if type(value) is str or isinstance(value, Path) else value,
    )
    pages.filters["data_url"] = lambda figure: "data:image/svg+xml;base64," + base64.b64encode(svg_of(figure)).decode()
    write_text(path, pages.get_template(template).render(version=__version__, **values))
