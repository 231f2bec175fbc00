"""A key and score files to error rates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import FileError, located, some
from sjfa_tools.evaluation.bootstrap import BootstrapSettings, interval, resampled_rates
from sjfa_tools.evaluation.measures import measures
from sjfa_tools.evaluation.rates import Costs, Ranking
from sjfa_tools.formats.lists.conditions import read_conditions
from sjfa_tools.formats.lists.ids import Catalogue, rows_of
from sjfa_tools.formats.lists.results import Results, in_key_order, read_key, score_files
from sjfa_tools.formats.lists.score_layouts import has_labels, score_layout
from sjfa_tools.formats.lists.speakers import read_utt2spk
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.names import printable
from sjfa_tools.formats.text.config import read_toml
from sjfa_tools.progress import log, silenced
from sjfa_tools.reports.plots import prepare_plot, write_plot
from sjfa_tools.reports.rate_table import Result
from sjfa_tools.store.scores import is_calibrated


@dataclass(frozen=True, kw_only=True)
class EvalSettings(BootstrapSettings, Costs):
    pass


class _Key(NamedTuple):
    path: Path
    trials: Trials | None  # None for scores that name no trials
    labels: np.ndarray


class _System(NamedTuple):
    path: Path
    key: _Key
    scores: np.ndarray  # in the key's order


def evaluate(
    key: Path,
    scores: Sequence[Path],
    settings: EvalSettings,
    det: Path | None = None,
    utt2spk: Path | None = None,
    *,
    by: Path | None = None,
    by_side: str | None = None,
    beside: Path | None = None,
    report: Path | None = None,
    calibrated: bool = False,
) -> list[Result]:
    """The error rates of each score file, and a DET plot or a report of them all if one is named.

    With a bootstrap, each also gets intervals, and its relative change from the first file. With `by`, it gets the
    rates of each of its `conditions`, which are None where a condition lacks a class.
    `key` may be scores that carry their labels, which are then the first system's. Scores without a record count as
    log-likelihood ratios if they are said to be `calibrated`.
    """
    systems = _read_systems(key, scores)
    if settings.bootstrap or report:
        _require_one_key(systems, "--report" if report else "--bootstrap")
    first, costs = systems[0].key, {field.name: getattr(settings, field.name) for field in fields(Costs)}
    keys = {system.key.path: system.key for system in systems}
    conditions = {path: _conditions(each, by, by_side) for path, each in keys.items()}
    results, rankings = list[Result](), []
    for name, (path, (key_path, _, labels), values) in zip(_system_names(systems), systems, strict=True):
        classes = values[labels], values[~labels]
        with located(key_path):
            rankings.append(Ranking(*classes))
        known = is_calibrated(path)
        unfit = dict.fromkeys(["act_dcf", "act_dcf_norm", "cllr"] if known is False else [])
        facts = {"system": name, "file": str(path), "calibrated": True if known is None and calibrated else known}
        results.append(facts | measures(*classes, settings, rankings[-1]) | unfit | costs)
        for condition, rows in conditions[key_path].items():
            own, same = values[rows], labels[rows]
            results[-1].setdefault("conditions", {})[condition] = measures(own[same], own[~same], settings) | unfit
    if settings.bootstrap and first.trials:
        speakers = _speakers(first.trials, first.labels, utt2spk or key.with_name("utt2spk"))
        with located(key):
            resampled = resampled_rates(rankings, first.labels, speakers, settings, settings)
            _add_intervals(results, resampled, settings.confidence)
    if beside:
        add_published(results, beside)
    if det:
        prepare_plot(det)
    if report:
        from sjfa_tools.reports.evaluation import Report
        from sjfa_tools.reports.page import prepare_page

        prepare_page(report)
        page = Report(key, first.trials, first.labels, conditions[first.path], settings, settings.confidence)
        page.write(report, results, [each.scores for each in systems], [ranking.plain_roc() for ranking in rankings])
    if det:
        from sjfa_tools.reports.det import det_figure

        named = {result["system"]: ranking.plain_roc() for result, ranking in zip(results, rankings, strict=True)}
        write_plot(det, det_figure(named, settings))
    return results


def _read_systems(key: Path, scores: Sequence[Path]) -> list[_System]:
    """Without a key, each file that carries labels is judged on its own trials, and any other on the first's."""
    if "model" not in score_layout(key):
        return _without_trials(key, scores)
    trials, paths = read_key(key), score_files(key, scores)
    first, is_keyless, systems = _Key(key, trials, trials.labels()), has_labels(key), []
    for path in paths:
        results = Results(path)
        own = results.key() if is_keyless and path != key and {"model", "label"} <= {*results.fields} else trials
        if own is trials or (len(own) == len(trials) and trials.rows_by_path_in(own).min() >= 0):
            systems.append(_System(path, first, in_key_order(trials, results)))
        else:
            systems.append(_System(path, _Key(path, own, own.labels()), results.numbers("score")))
    return systems


def _require_one_key(systems: Sequence[_System], option: str) -> None:
    if other := next((system for system in systems if system.key is not systems[0].key), None):
        cause = f"has other trials than {systems[0].key.path}, and {option} compares systems on the same ones"
        raise FileError(other.path, f"{cause}; give a key first, or one file at a time")


def _conditions(key: _Key, by: Path | None, side: str | None) -> dict[str, np.ndarray]:
    conditions = read_conditions(by, key.trials, side) if by and key.trials else {}
    labels = {name: key.labels[rows] for name, rows in conditions.items()}
    if lacking := [f"'{name}'" for name, own in labels.items() if own.all() or not own.any()]:
        log.warning("%s: there are no error rates for %s, whose trials are all of one class", by, some(lacking))
    return conditions


def plot_shift(key: Path, scores: Sequence[Path], plot: Path) -> None:
    """Plot each file's scores against the number of trials that came before in the key, for the same model."""
    from sjfa_tools.reports.shift import shift_figure

    with silenced():  # evaluate has said what there is to say of these files
        systems = _read_systems(key, scores)
    _require_one_key(systems, "--shift-plot")
    _, trials, labels = systems[0].key
    assert trials
    named = {name: system.scores for name, system in zip(_system_names(systems), systems, strict=True)}
    prepare_plot(plot)
    write_plot(plot, shift_figure(named, labels, trials.models.texts()))


def add_published(results: Sequence[Result], published: Path) -> None:
    """Give each result the rates that a TOML file has for its system, as in 'jfa = { eer = 0.04, min-dcf = 0.02 }'."""
    systems = read_toml(published)
    for result in results:
        rates = systems.get(result["system"].lower(), {})
        if not isinstance(rates, dict) or not all(
            name in ("eer", "min-dcf") and isinstance(rate, int | float) and 0 <= rate <= 1
            for name, rate in rates.items()
        ):
            raise FileError(
                published, f"expected fractions, as in '{result['system']} = {{ eer = 0.04, min-dcf = 0.02 }}'"
            )
        result.update({f"published_{name.replace('-', '_')}": rate for name, rate in rates.items()})


def plot_trend(results: Sequence[Result], plot: Path, label: str) -> None:
    """Plot EER against the number that names each score file's folder, with a line for each file name."""
    from sjfa_tools.reports.trend import trend_figure

    systems: dict[str, dict[float, float]] = {}
    for result in results:
        path = Path(result["file"]).absolute()
        if not path.parent.name.replace(".", "", 1).isdecimal():
            raise FileError(result["file"], "for a trend, its folder must be named by a number, as in 10/jfa.txt")
        if (value := float(path.parent.name)) in systems.setdefault(name := printable(path.stem), {}):
            raise FileError(
                result["file"], f"is a second {path.name} at {value:g} on the trend's axis; rename one of them"
            )
        systems[name][value] = result["eer"]
    prepare_plot(plot)
    write_plot(plot, trend_figure(systems, label))


def _system_names(systems: Sequence[_System]) -> list[str]:
    """The shortest of three forms of name that tells the files apart."""
    paths = [system.path for system in systems]
    forms = [path.stem for path in paths], [f"{path.parent.name}/{path.stem}" for path in paths]
    shortest = next((names for names in forms if len(set(names)) == len(names)), [str(path) for path in paths])
    return list(map(printable, shortest))


def _add_intervals(results: list[Result], resampled: np.ndarray, confidence: float) -> None:
    """A change is relative to the first system's rate on the whole key, since on a draw that may be 0."""
    for index, result in enumerate(results):
        for rate, draws in zip(["eer", "min_dcf"], resampled.T, strict=True):
            result[f"{rate}_interval"] = interval(draws[index], confidence)
            if index and (baseline := results[0][rate]):
                result[f"{rate}_change"] = result[rate] / baseline - 1
                result[f"{rate}_change_interval"] = interval((draws[index] - draws[0]) / baseline, confidence)


def _speakers(trials: Trials, labels: np.ndarray, utt2spk: Path) -> np.ndarray:
    """Numbers (2, trials) for the speakers of model and test. A model's speaker is that of its target trials."""
    if not utt2spk.exists():
        raise FileError(utt2spk, "is missing, and a bootstrap needs the tests' speakers; name a list with --utt2spk")
    table = read_utt2spk(utt2spk)
    of_tests = np.array(table.column(1))[rows_of(trials.table, trials.tests, Catalogue(utt2spk, table.column(0)))]
    models, of_model = trials.table.column(0), dict[str, str]()
    for row in np.flatnonzero(labels).tolist():
        if (earlier := of_model.setdefault(models[row], of_tests[row])) != of_tests[row]:
            raise trials.table.error(
                row,
                f"the targets of '{models[row]}' are both {earlier} and {of_tests[row]} in {utt2spk}; correct the key "
                "or that list",
            )
    names = [[of_model.get(model, f"model {model}") for model in models], of_tests]
    return np.unique(names, return_inverse=True)[1].reshape(2, -1)


def _without_trials(key: Path, scores: Sequence[Path]) -> list[_System]:
    """Files that each have labels and scores, or a column of targets' scores and one of non-targets'."""
    files = [Results(path) for path in (key, *scores)]
    if all("label" in file.fields and "model" not in file.fields for file in files):
        keys = [_Key(file.table.path, None, file.labels()) for file in files]
        return [_System(own.path, own, file.numbers("score")) for own, file in zip(keys, files, strict=True)]
    if [file.layout for file in files] != ["score", "score"]:
        remedy = "give only files of 'label score', or the targets' scores and then the non-targets'"
        raise FileError(key, f"holds scores that name no trials; {remedy}")
    targets, nontargets = (file.numbers("score") for file in files)
    log.info("%s: taken as the targets' scores, and %s as the non-targets'", key, scores[0])
    labels = np.repeat([True, False], [len(targets), len(nontargets)])
    return [_System(key, _Key(key, None, labels), np.concatenate([targets, nontargets]))]
