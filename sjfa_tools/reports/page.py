"""One HTML page that needs no other file. It is built as a tree, so every text is escaped."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, tostring

from sjfa_tools.errors import FileError
from sjfa_tools.formats.names import printable
from sjfa_tools.formats.reading import head
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.reports.plots import svg_of
from sjfa_tools.reports.rate_table import INDENT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_START = '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="sjfa-tools">'
_HEAD = """
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 76rem; margin: auto;
  padding: 0 1rem 2rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.2rem; margin-top: 1.8rem } p { max-width: 48rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding: .3rem 0 }
th, td { padding: .2rem .45rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #e4e4e4 }
thead th { border-color: #777 } td { vertical-align: top } td small { display: block; color: #555 }
.name { text-align: left } td.name { white-space: normal; min-width: 7.5rem; max-width: 22rem }
.part { color: #555 } .part td:first-child { padding-left: 1.8rem }
.grid { display: grid; gap: 1rem 1.5rem; margin: 1rem 0;
  grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)) }
.pair { grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)) } .pair table { width: 100% }
.pair td.name { min-width: 4rem }
figure { margin: 0 } figure > img { width: 100% } figcaption, .note { font-size: .87rem; color: #555 }
.keyed { display: flex; flex-wrap: wrap; gap: 0 1.5rem; align-items: flex-start } .keyed figure { flex: 0 1 32rem }
.keyed ul { flex: 1 1 14rem; list-style: none; padding: 0 } li svg { margin-right: .5rem }
details { border-top: 1px solid #bbb; padding: .5rem 0 } summary { font-weight: 600; cursor: pointer }
@media print { figure, table { break-inside: avoid } details::details-content { content-visibility: visible } }
</style>
"""


def tag(name: str, *contents: Element | str, **attributes: str) -> Element:
    """An element. In an attribute's name, a final '_' is dropped and any other becomes '-'."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()})
    for content in contents:
        if not isinstance(content, str):
            element.append(content)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(content)
        else:
            element.text = (element.text or "") + printable(content)
    return element


def table(rows: Sequence[Sequence[str]], names: int, caption: str = "") -> Element:
    """The first row is the heading, and the first `names` columns hold names and not numbers."""

    def line(kind: str, row: Sequence[str]) -> Element:
        cells = [tag(kind, name, class_="name") for name in row[:names]]
        for number, bracket, rest in (cell.partition(" [") for cell in row[names:]):
            cells.append(tag(kind, number, *([tag("small", bracket, rest)] if bracket else [])))
        return tag("tr", *cells, **({"class_": "part"} if row[0].startswith(INDENT) else {}))

    parts = tag("thead", line("th", rows[0])), tag("tbody", *(line("td", row) for row in rows[1:]))
    return tag("div", tag("table", *([tag("caption", caption)] if caption else []), *parts), class_="scroll")


def picture(figure: Figure, title: str, caption: str) -> Element:
    source = "data:image/svg+xml;base64," + base64.b64encode(svg_of(figure)).decode()
    return tag("figure", tag("img", src=source, alt=title), tag("figcaption", tag("b", f"{title}. "), caption))


def is_page(path: Path) -> bool:
    return head(path).replace(b"\r", b"").startswith(_START.encode())


def prepare_page(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileError(path, "the name of a report must end in .html")
    prepare_output(path, "a report from eval", is_page)


def write_page(path: Path, title: str, contents: Iterable[Element]) -> None:
    heading, body = (tostring(part, "unicode", method="html") for part in (tag("title", title), tag("body", *contents)))
    write_text(path, f"{_START}{_HEAD}{heading}</head>\n{body}</html>\n")
