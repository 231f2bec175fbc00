"""Score files in any layout, and NIST's and ALIZE's as text."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.lists.score_layouts import (
    NUMBER,
    PLAIN,
    SCORE_FIRST,
    has_labels,
    score_layout,
    score_layouts,
    toolkit_of,
)
from sjfa_tools.formats.lists.trials import LABELS, Trials, labels_in, read_trials
from sjfa_tools.formats.text.numbers import finite_column, numbers
from sjfa_tools.formats.text.table import Table, first_rows, header_of, read_table
from sjfa_tools.progress import log

_SIDE = re.compile(r"(.+?)(?:-([AB]))?")
_NAME_THE_COLUMNS = "name the columns in a first line, with the words model, test, score and, if it has one, label"


def holds_scores(path: Path) -> bool:
    """Whether a text file begins as scores do. A key whose labels are numbers does not."""
    rows = first_rows(path)
    numbers = [row[2] for row in rows if len(row) == 3 and row[1] != "=" and re.fullmatch(NUMBER, row[2].lower())]
    return score_layout(path) != PLAIN or (2 * len(numbers) >= len(rows) and not LABELS.keys() >= set(numbers))


class Results:
    """A score file, line by line. NIST's tests get our ids: the segment in lower case, and -A or -B for a channel."""

    def __init__(self, path: Path) -> None:
        self.layout, *others = layouts = score_layouts(path)
        if self.layout == PLAIN:
            _require_plain_columns(path)
        self.table = read_table(path, self.layout)
        if others and all("label" in layout and "model" in layout for layout in layouts):
            self.layout = self._only_fitting(layouts)
        self.fields = self.layout.split()

    def _only_fitting(self, layouts: list[str]) -> str:
        """The first rows fit each of the layouts, so the whole of each one's column of labels decides."""
        columns = {layout: self.table.coded(layout.split().index("label")) for layout in layouts}
        fitting = [layout for layout, column in columns.items() if labels_in(column).min() >= 0] or layouts[:1]
        if fitting[1:]:
            raise FileError(self.table.path, f"could be '{fitting[0]}' or '{fitting[1]}'; {_NAME_THE_COLUMNS}")
        return fitting[0]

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
        if self.layout == SCORE_FIRST or "label" in self.fields:
            return self._trials_with("score")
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

    def key(self) -> Trials:
        """Rows of model, test and label, from a file that has all three."""
        return self._trials_with("label")

    def _trials_with(self, field: str) -> Trials:
        return Trials.of(self.table.reordered([self.fields.index(name) for name in ("model", "id", field)]))

    def labels(self) -> np.ndarray:
        """True for each target, in a file that gives labels."""
        labels = labels_in(self.table.coded(self.fields.index("label")))
        if labels[row := int(labels.argmin())] < 0:
            raise self.table.error(row, "the label must be 'target' or 'nontarget', or 1 or -1")
        return labels > 0

    def unchecked_scores(self) -> np.ndarray:
        return numbers(self.table.grid.column(self.fields.index("score")))


def _require_plain_columns(path: Path) -> None:
    """Say so if a file is not ours only because whole numbers leave its columns in doubt."""
    if not (rows := first_rows(path)) or header_of(rows, PLAIN) or len(widths := set(map(len, rows))) > 1:
        return
    are_numbers = [all(re.fullmatch(r"[-+]?\d+", cell) for cell in column) for column in zip(*rows, strict=True)]
    if widths == {3} and are_numbers[0] and not any(re.fullmatch(NUMBER, row[2].lower()) for row in rows):
        cause = "begins with whole numbers, which could be scores, ids or the labels of a key"
        raise FileError(path, f"{cause}; check the order of the arguments or, if they are scores, {_NAME_THE_COLUMNS}")
    if widths == {4} and all(are_numbers[2:]):
        cause = "ends with two whole numbers, which could be a score and a label, or a score with a decimal comma"
        raise FileError(path, f"{cause}; {_NAME_THE_COLUMNS}, or use decimal points")


def read_scores(path: Path) -> Trials:
    return Results(path).trials()


def read_key(path: Path) -> Trials:
    """A key, or the trials and labels of scores that carry them."""
    if (layout := score_layout(path)) == SCORE_FIRST:
        raise FileError(path, "holds scores without labels, where a key was expected; the key comes first")
    if "label" not in layout:
        return read_trials(path)
    if "model" not in (results := Results(path)).fields:
        raise FileError(path, "holds scores that name no trials; give a key, or lines of 'model id score label'")
    return results.key()


def score_files(key: Path, scores: Sequence[Path]) -> list[Path]:
    """The systems' files. Scores that stand in place of a key are the first system's."""
    is_system = has_labels(key) and not any(path.exists() and key.samefile(path) for path in scores)
    return [key, *scores] if is_system else list(scores)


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
    is_nist = toolkit_of(results.layout) == "NIST"
    rows = key.rows_in(scored) if is_nist else key.rows_by_path_in(scored)
    if is_nist:  # it ignores case, and puts a file of one channel on channel a
        for test in str.lower, lambda name: f"{name.lower()}-a":
            if (rows < 0).any():
                alike = key.renamed(str.lower, test).rows_in(scored.renamed(str.lower, str.lower))
                rows = np.where(rows < 0, alike, rows)
    if len(missing := np.flatnonzero(rows < 0)):
        cause = f"the trial '{key.names[missing[0]]}' has no score in {path}"
        remedy = "score the whole key"
        if len(missing) == len(rows):
            remedy += f", or check that the scores are lines of '{results.layout}', as they were read"
        raise key.table.error(missing[0], f"{cause} ({len(missing):,} of {len(rows):,} have none); {remedy}")
    if "label" in results.fields:
        _require_same_labels(key, results, rows)
    if extra := len(scores) - len(rows):
        row = int(np.bincount(rows, minlength=len(scores)).argmin())
        first = f"the first is '{scored.models[row]} {scored.tests[row]}'"
        log.info("%s: %s scores are not in the key, and are not counted; %s", path, f"{extra:,}", first)
    return scores[rows]


def _require_same_labels(key: Trials, results: Results, rows: np.ndarray) -> None:
    """`rows` has the row of the results for each trial of the key, which may lack labels."""
    labels = labels_in(key.table.coded(2))
    if len(differing := np.flatnonzero((labels >= 0) & (labels != results.labels()[rows]))):
        row, count = differing[0], f"({len(differing):,} of {len(rows):,} differ)"
        place = f"line {results.table.lines[rows[row]]} of {results.table.path}"
        cause = f"the trial '{key.names[row]}' has the other label on {place} {count}"
        raise key.table.error(row, f"{cause}; correct one, or drop the scores' labels with convert --to sjfa")
