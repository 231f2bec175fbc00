"""Score files in NIST's and ALIZE's layouts, and scores that name no trials."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sjfa_tools.formats.lists.trials import LABELS, Trials, labels_in
from sjfa_tools.formats.text.numbers import finite_column, numbers
from sjfa_tools.formats.text.table import Table, first_rows, read_table
from sjfa_tools.progress import log

_SCORE = r"(?:[-+\N{MINUS SIGN}]?[\d.,]+(?:e[-+]?\d+)?|[-+]?(?:nan|inf))"
# Each layout, and what a row of it looks like with tabs between its fields.
_NAMED = {
    "training adaptation condition gender model id channel decision score": r"(\S+\t){3}[mf]\t(\S+\t){3}[tf-]\t",
    "training adaptation condition gender model id decision score": r"(\S+\t){3}[mf]\t(\S+\t){2}[tf-]\t",
    "gender model decision id start end score": rf"[^\t]+\t[^\t]+\t[01-]\t[^\t]+\t({_SCORE}\t){{2}}",
    "gender model decision id score": r"[^\t]+\t[^\t]+\t[01-]\t[^\t]+\t",
}
PLAIN = "model id score"
_SIDE = re.compile(r"(.+?)(?:-([AB]))?")


def score_layout(path: Path) -> str:
    """The layout that most of the first rows have, or else ours."""
    rows = ["\t".join(row).lower() for row in first_rows(path)]
    label = "|".join(LABELS)
    patterns = {layout: pattern + _SCORE for layout, pattern in _NAMED.items()}
    if any(re.search(r"\d[.,]\d", row) for row in rows):  # whole numbers could be ids
        patterns |= {"label score": rf"({label})\t{_SCORE}", "score label": rf"{_SCORE}\t({label})", "score": _SCORE}
    counts = {layout: sum(bool(re.fullmatch(pattern, row)) for row in rows) for layout, pattern in patterns.items()}
    plain = sum(row.count("\t") == 2 and bool(re.search(rf"\t{_SCORE}$", row)) for row in rows)
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > plain else PLAIN


def holds_scores(path: Path) -> bool:
    """Whether a text file begins as scores do. A key whose labels are numbers does not."""
    rows = first_rows(path)
    numbers = [row[2] for row in rows if len(row) == 3 and row[1] != "=" and re.fullmatch(_SCORE, row[2].lower())]
    return score_layout(path) != PLAIN or (2 * len(numbers) >= len(rows) and not LABELS.keys() >= set(numbers))


def toolkit_of(layout: str) -> str:
    return "NIST" if "training" in layout else "ALIZE" if "decision" in layout else ""


class Results:
    """A score file, line by line. NIST's tests get our ids: the segment in lower case, and -A or -B for a channel."""

    def __init__(self, path: Path) -> None:
        self.layout = score_layout(path)
        self.fields, self.table = self.layout.split(), read_table(path, self.layout)

    def column(self, field: str) -> list[str]:
        return self.table.column(self.fields.index(field))

    def numbers(self, field: str) -> np.ndarray:
        return finite_column(self.table, self.fields.index(field), field)

    def tests(self) -> list[str]:
        tests = self.column("id")
        if toolkit_of(self.layout) != "NIST":
            return tests
        channels = self.column("channel") if "channel" in self.fields else [""] * len(tests)
        endings = {"a": "-A", "b": "-B", "A": "-A", "B": "-B"}
        return [test.lower() + endings.get(channel, "") for test, channel in zip(tests, channels, strict=True)]

    @np.errstate(all="ignore")  # what overflows is refused as a score
    def trials(self) -> Trials:
        """Rows of model, test and score. A trial's segments are averaged by length, as if scored in one piece."""
        if self.layout == PLAIN:
            return Trials.of(self.table)
        if "model" not in self.fields:
            raise self.table.error(0, f"expected '{PLAIN}', found scores that name no trials")
        rows = list(map(list, zip(self.column("model"), self.tests(), self.column("score"), strict=True)))
        if "start" not in self.fields:
            return Trials.of(Table(self.table.path, self.table.lines, rows))
        lengths = self.numbers("end") - self.numbers("start")
        if (lengths <= 0).any():
            raise self.table.error(int(np.argmax(lengths <= 0)), "the segment must end after its start")
        starts = zip(rows, self.column("start"), strict=True)
        self.table.require_unique([f"{model} {test} {start}" for (model, test, _), start in starts], "segment")
        first: dict[tuple[str, str], int] = {}
        owners = [first.setdefault((model, test), row) for row, (model, test, _) in enumerate(rows)]
        sums, totals = np.bincount(owners, lengths * self.numbers("score")), np.bincount(owners, lengths)
        pooled = [[*trial, str(sums[row] / totals[row])] for trial, row in first.items()]
        return Trials.of(Table(self.table.path, [self.table.lines[row] for row in first.values()], pooled))

    def labels(self) -> np.ndarray:
        """True for each target, in a file that gives labels in place of trials."""
        labels = labels_in(self.table.coded(self.fields.index("label")))
        if labels[row := int(labels.argmin())] < 0:
            raise self.table.error(row, "the label must be 'target' or 'nontarget', or 1 or -1")
        return labels > 0

    def unchecked_scores(self) -> np.ndarray:
        return numbers(self.table.grid.column(self.fields.index("score")))


def read_scores(path: Path) -> Trials:
    return Results(path).trials()


def nist_lines(
    trials: Trials, genders: Sequence[str], training: str, adaptation: str, condition: str, threshold: float
) -> str:
    """NIST's submission format. A test without a channel is on channel a."""
    lines = []
    for (model, test, _), gender, score in zip(_unspaced(trials), genders, trials.scores().tolist(), strict=True):
        side = _SIDE.fullmatch(test)
        assert side
        trial = f"{gender} {model} {side[1]} {(side[2] or 'a').lower()}"
        lines.append(f"{training} {adaptation} {condition} {trial} {'t' if score >= threshold else 'f'} {score!r}\n")
    return "".join(lines)


def alize_lines(trials: Trials, genders: Sequence[str], threshold: float) -> str:
    rows = zip(_unspaced(trials), genders, trials.scores().tolist(), strict=True)
    return "".join([f"{sex.upper()} {row[0]} {score >= threshold:d} {row[1]} {score!r}\n" for row, sex, score in rows])


def alize_index(trials: Trials) -> str:
    """A line for each test, with its models."""
    models: dict[str, list[str]] = {}
    for model, test, *_ in _unspaced(trials):
        models.setdefault(test, []).append(model)
    return "".join([" ".join([test, *names]) + "\n" for test, names in models.items()])


def _unspaced(trials: Trials) -> list[list[str]]:
    for row, name in enumerate(trials.names):
        if name.count(" ") > 1:
            raise trials.table.error(row, f"an id of '{name}' has a space, which this format does not allow; rename it")
    return trials.table.rows


def in_key_order(key: Trials, results: Results) -> np.ndarray:
    """The score of each trial of a key. Scores of other trials are passed over."""
    scored = results.trials()
    if "start" in results.fields:
        log.info("%s: the segments of each trial are averaged, by their lengths", results.table.path)
    scores, path = scored.scores(), scored.table.path
    rows = key.rows_in(scored)
    if toolkit_of(results.layout) == "NIST":  # it ignores case, and puts a file of one channel on channel a
        for test in str.lower, lambda name: f"{name.lower()}-a":
            if (rows < 0).any():
                alike = key.renamed(str.lower, test).rows_in(scored.renamed(str.lower, str.lower))
                rows = np.where(rows < 0, alike, rows)
    if len(missing := np.flatnonzero(rows < 0)):
        cause = f"the trial '{key.names[missing[0]]}' has no score in {path}"
        raise key.table.error(missing[0], f"{cause} ({len(missing):,} of {len(rows):,} have none); score the whole key")
    if extra := len(scores) - len(rows):
        row = int(np.bincount(rows, minlength=len(scores)).argmin())
        first = f"the first is '{scored.models[row]} {scored.tests[row]}'"
        log.info("%s: %s scores are not in the key, and are not counted; %s", path, f"{extra:,}", first)
    return scores[rows]
