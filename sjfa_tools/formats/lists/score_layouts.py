"""Which columns a score file has, told from its first rows."""

import re
from pathlib import Path

from sjfa_tools.formats.lists.trials import LABELS
from sjfa_tools.formats.text.table import first_lines, first_rows, header_of

PLAIN = "model id score"
SCORE_FIRST = "score model id"  # VoxSRC
_LABEL_LAST = "model id score label"  # WeSpeaker
_WITH_MEASURES = _LABEL_LAST + " measure" * 4  # WeSpeaker after normalisation: two lengths and two cohort means
NUMBER = r"(?:[-+\N{MINUS SIGN}]?[\d.,]+(?:e[-+]?\d+)?|[-+]?(?:nan|inf))"
_FRACTION = re.compile(r"\d?[.,]\d|\de-\d")
_ID, _LABEL = r"[^\t]+", f"(?:{'|'.join(LABELS)})"
# Each layout, and what a row of it looks like with tabs between its fields.
_RESULTS = {
    "training adaptation condition gender model id channel decision score": r"(\S+\t){3}[mf]\t(\S+\t){3}[tf-]\t",
    "training adaptation condition gender model id decision score": r"(\S+\t){3}[mf]\t(\S+\t){2}[tf-]\t",
    "gender model decision id start end score": rf"{_ID}\t{_ID}\t[01-]\t{_ID}\t({NUMBER}\t){{2}}",
    "gender model decision id score": rf"{_ID}\t{_ID}\t[01-]\t{_ID}\t",
}
_WITHOUT_TRIALS = {"label score": rf"{_LABEL}\t{NUMBER}", "score label": rf"{NUMBER}\t{_LABEL}", "score": NUMBER}
_WITH_TRIALS = {
    SCORE_FIRST: rf"{NUMBER}\t{_ID}\t{_ID}",
    _LABEL_LAST: rf"{_ID}\t{_ID}\t{NUMBER}\t{_LABEL}",
    _WITH_MEASURES: rf"{_ID}\t{_ID}\t{NUMBER}\t{_LABEL}(\t{NUMBER}){{4}}",
    "model id label score": rf"{_ID}\t{_ID}\t{_LABEL}\t{NUMBER}",  # SpeechBrain
    "label model id score": rf"{_LABEL}\t{_ID}\t{_ID}\t{NUMBER}",  # VoxCeleb's list, with a score after each line
}


def score_layouts(path: Path) -> list[str]:
    """The layouts that most of the first rows have, or else ours. Ids such as 0 and 1 can make several fit."""
    rows = _first_rows(path)
    lines = ["\t".join(row).lower() for row in rows]
    patterns = {layout: pattern + NUMBER for layout, pattern in _RESULTS.items()}
    if any(re.search(r"\d[.,]\d", line) for line in lines):  # whole numbers could be ids
        patterns |= _WITHOUT_TRIALS
    counts = {layout: len(_fitting(lines, pattern)) for layout, pattern in patterns.items()}
    if not (header := header_of(rows, PLAIN)):
        for layout, pattern in _WITH_TRIALS.items():
            if _shows_its_scores(layout, fitting := _fitting(lines, pattern)):
                counts[layout] = len(fitting)
    plain = len(_fitting(lines, rf"{_ID}\t{_ID}\t{NUMBER}"))
    if (most := max(counts.values())) > plain or (most and counts.get(SCORE_FIRST) == most):
        return [layout for layout, count in counts.items() if count == most]
    return [_LABEL_LAST if header and _has_label_column(rows) else PLAIN]


def score_layout(path: Path) -> str:
    return score_layouts(path)[0]


def has_labels(path: Path) -> bool:
    """Whether a file holds scores that carry their labels."""
    return "label" in score_layout(path)


def toolkit_of(layout: str) -> str:
    return "NIST" if "training" in layout else "ALIZE" if "decision" in layout else ""


def _first_rows(path: Path) -> list[list[str]]:
    """Between tabs, a name may hold spaces."""
    tabbed = ([cell.strip() for cell in line.split("\t")] for line in first_lines(path))
    return [cells if 3 <= len(cells) < len(row) else row for cells, row in zip(tabbed, first_rows(path), strict=True)]


def _fitting(lines: list[str], pattern: str) -> list[list[str]]:
    return [line.split("\t") for line in lines if re.fullmatch(pattern, line)]


def _shows_its_scores(layout: str, rows: list[list[str]]) -> bool:
    """A whole number could be an id or a label, so scores are known by their fractions, or by labels in words."""
    columns = dict(zip(layout.split(), zip(*rows, strict=True), strict=False))

    def has_fractions(field: str) -> bool:
        return any(_FRACTION.search(cell) and re.fullmatch(NUMBER, cell) for cell in columns[field])

    if layout == SCORE_FIRST:
        return bool(rows) and has_fractions("score") and not (has_fractions("id") or LABELS.keys() >= {*columns["id"]})
    return bool(rows) and (has_fractions("score") or all(label[0].isalpha() for label in columns["label"]))


def _has_label_column(rows: list[list[str]]) -> bool:
    if not (header := header_of(rows, _LABEL_LAST)):
        return False
    row, (*_, column) = header
    return any(cell.lower() in LABELS for cells in rows[row + 1 :] for cell in cells[column : column + 1])
