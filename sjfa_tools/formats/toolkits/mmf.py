"""A mixture as HTK's text definition of a model with one emitting state."""

import re
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.htk import parsed_kind, readable_kind
from sjfa_tools.gmm.mixture import Gmm

_KEYWORD = re.compile(r'(<[^<>\s]*>|~[a-z]\s*(?:"(?:\\.|[^"\\])*"|[^\s<~]*))')
_NOT_READ = dict.fromkeys(["<FULLC>", "<INVCOVAR>", "<LLTC>", "<LLTCOVAR>", "<XFORMC>"], "full covariances") | {
    "<INVDIAGC>": "inverse variances",
    "<TMIX>": "tied mixtures",
    "<DPROB>": "discrete probabilities",
    "<INPUTXFORM>": "an input transform",
    "<PARENTXFORM>": "a parent transform",
}


class _Item(NamedTuple):
    keyword: str
    text: str  # what follows it
    line: int

    def error(self, cause: str) -> SjfaError:
        return SjfaError(f"line {self.line}: {cause}")

    def numbers(self, count: int | None = None) -> np.ndarray:
        try:
            values = np.array(self.text.split(), np.float64)
        except ValueError as error:
            raise self.error(f"{self.keyword} has a faulty number: {error}") from None
        if not len(values) or len(values) != (count or values[0] + 1):
            raise self.error(f"{self.keyword} is followed by the wrong count of numbers")
        return values if count else values[1:]


def is_mmf(start: bytes) -> bool:
    return bool(re.match(rb'\s*(~o\s*[<:]|~[a-z]\s*("|\S+\s*[<:])|<BEGINHMM>)', start, re.IGNORECASE))


def mmf_kind(data: bytes) -> str:
    """The kind of features that the model is for."""
    keywords = re.findall(rb"<(\w+)>", data[:4096])
    return next((kind for keyword in keywords if (kind := parsed_kind(keyword.decode()))), "USER")


def parse_mmf(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means and variances of the components that are there: HTK leaves out those of no weight."""
    if b"\0" in data:
        raise SjfaError("is a binary MMF; save it as text, with HHEd and without -B")
    items = _items(data.decode("latin-1"))
    model = _only_model(items)
    weights, means, variances, numbers, most = [], [], [], set[float](), 1.0
    for item in model:
        if item.keyword == "<NUMSTATES>" and (states := item.numbers(1)[0]) != 3:
            raise item.error(f"the model has {states - 2:g} emitting states, and a mixture is a model with one")
        if item.keyword == "<NUMMIXES>":
            most = item.numbers(1)[0]
        elif item.keyword == "<MIXTURE>":
            number, weight = item.numbers(2)
            if not 0 < number <= most or number in numbers:
                raise item.error(f"component {number:g} is repeated, or is not one of the {most:g} of <NUMMIXES>")
            numbers.add(number)
            weights.append(weight)
        elif item.keyword == "<MEAN>":
            means.append(item.numbers())
        elif item.keyword == "<VARIANCE>":
            variances.append(item.numbers())
    if not len(weights := weights or [1.0]) == len(means) == len(variances):
        raise SjfaError(f"has {len(weights)} components, {len(means)} means and {len(variances)} variances")
    sizes = {len(vector) for vector in means + variances}
    if len(sizes := sizes | {item.numbers(1)[0] for item in items if item.keyword == "<VECSIZE>"}) > 1:
        raise SjfaError(f"its vectors differ in size: {' and '.join(f'{size:g}' for size in sorted(sizes))}")
    return np.array(weights), np.array(means), np.array(variances)


def mmf_bytes(gmm: Gmm, name: str, kind: str) -> bytes:
    gaussians, columns = gmm.shape
    quoted, vector = re.sub(r'(["\\])', r"\\\1", name), f"{columns}\n{' %r' * columns}\n"
    first = f'~o\n<STREAMINFO> 1 {columns}\n<VECSIZE> {columns}<NULLD><{readable_kind(kind)}><DIAGC>\n~h "{quoted}"\n'
    first += f"<BEGINHMM>\n<NUMSTATES> 3\n<STATE> 2\n<NUMMIXES> {gaussians}\n"
    component = f"<MIXTURE> %d %r\n<MEAN> {vector}<VARIANCE> {vector}<GCONST> %r\n"
    rows = np.column_stack([gmm.weights, gmm.means, gmm.variances, np.log(2 * np.pi * gmm.variances).sum(1)]).tolist()
    last = "<TRANSP> 3\n 0.0 1.0 0.0\n 0.0 0.9 0.1\n 0.0 0.0 0.0\n<ENDHMM>\n"
    return "".join([first, *(component % (number, *row) for number, row in enumerate(rows, 1)), last]).encode()


def _items(text: str) -> list[_Item]:
    before, *parts = _KEYWORD.split(text)
    items, line = [], 1 + before.count("\n")
    for keyword, following in zip(parts[::2], parts[1::2], strict=True):
        name = keyword.upper() if keyword[0] == "<" else f"{keyword[:2]} " + keyword[2:].strip().strip('"')
        items.append(item := _Item(name, following, line))
        if name in _NOT_READ or (name == "<STREAMINFO>" and following.split()[:1] != ["1"]):
            found = _NOT_READ.get(name, "several streams")
            raise item.error(f"the model has {found}, and only a plain diagonal mixture is read")
        line += keyword.count("\n") + following.count("\n")
    return items


def _only_model(items: list[_Item]) -> list[_Item]:
    """The model's items, with macros filled in. A macro's first mention defines it."""
    macros: dict[str, list[_Item]] = {}
    models: list[list[_Item]] = []
    current: list[_Item] = []
    inside = False
    for item in items:
        if item.keyword == "<BEGINHMM>":
            models.append(current := [])
            inside = True
        elif item.keyword == "<ENDHMM>":
            current, inside = [], False
        elif not item.keyword.startswith("~"):
            current.append(item)
        elif item.keyword in macros:
            if len(current) + len(macros[item.keyword]) > 4 * len(items):
                raise item.error(f"the macro {item.keyword} is used more often than a mixture can need it")
            current += macros[item.keyword]
        elif inside:
            raise item.error(f"the macro {item.keyword} is not defined in this file; put its definition first")
        else:
            current = macros[item.keyword] = []
    if inside:
        raise SjfaError("is truncated: its model has no <ENDHMM>; copy it again")
    if len(models) != 1:
        raise SjfaError(f"defines {len(models)} models, and a mixture is one; give each a file of its own")
    return models[0]
