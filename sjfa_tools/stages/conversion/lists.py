"""Scores and trial lists, between our layouts, NIST's and ALIZE's."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.lists.results import Results, alize_index, alize_lines, nist_lines
from sjfa_tools.formats.lists.score_layouts import score_layout, toolkit_of
from sjfa_tools.formats.lists.speakers import read_genders
from sjfa_tools.formats.lists.trials import Trials, read_trials
from sjfa_tools.formats.text.spreadsheets import separator_for
from sjfa_tools.formats.text.table import cell_writer, read_table
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.stages.conversion.request import Request, Writers
from sjfa_tools.store.scores import is_score_file, score_lines


def _to_npz(request: Request) -> None:
    results = Results(request.source)
    arrays = {f"{field}s": results.numbers(field) for field in ("score", "start", "end") if field in results.fields}
    if "model" in results.fields:
        arrays |= {"models": np.array(results.column("model")), "tests": np.array(results.tests())}
    request.write_npz(arrays | ({"labels": results.labels()} if "label" in results.fields else {}))


def _to_results(request: Request) -> None:
    results, settings = Results(request.source), request.settings
    trials, toolkit = results.trials(), "" if request.to == "sjfa" else request.to.upper()
    threshold = settings.threshold
    if request.threshold_from:
        from sjfa_tools.stages.evaluate import EvalSettings, evaluate

        threshold = evaluate(request.threshold_from, [request.source], EvalSettings())[-1]["min_dcf_threshold"]
    if toolkit == "NIST":
        (training, test), genders = settings.conditions.split("-"), _genders(request, results, trials)
        text = nist_lines(trials, genders, training, settings.adaptation, test, threshold)
    elif toolkit == "ALIZE":
        text = alize_lines(trials, _genders(request, results, trials), threshold)
    else:
        text = "".join(score_lines(request.target, trials, trials.scores()))

    def replaceable(path: Path) -> bool:
        return is_score_file(path) and toolkit_of(score_layout(path)) == toolkit

    prepare_output(request.target, "a score file of this format", replaceable, request.inputs)
    write_text(request.target, text)


def _genders(request: Request, results: Results, trials: Trials) -> list[str]:
    """'m' or 'f' for each trial's model. ALIZE, which only copies the field, gets '-' if nothing tells."""
    models = trials.table.column(0)
    if request.settings.gender != "auto":
        return [request.settings.gender] * len(models)
    known: dict[str, str] = {}
    if request.data:
        known = _model_genders(request.data)
    elif "gender" in results.fields:
        given = zip(results.column("model"), map(str.lower, results.column("gender")), strict=True)
        known = {model: gender[0] for model, gender in given if gender in ("m", "f", "male", "female")}
    genders = [known.get(model, "-") for model in models]
    if "-" in genders and (request.data or request.to == "nist"):
        row, where = genders.index("-"), f" in {request.data}" if request.data else ""
        remedy = "give --gender, or with --data a folder whose enrol, utt2spk and spk2gender tell it"
        raise trials.table.error(row, f"the model '{models[row]}' has no gender{where}; {remedy}")
    return genders


def _model_genders(folder: Path) -> dict[str, str]:
    """Without an enrolment list, each recording is a model."""
    of_recordings = read_genders(folder)
    if not (folder / "enrol").exists():
        return of_recordings
    table, genders = read_table(folder / "enrol", "model id..."), dict[str, str]()
    for row, (model, *names) in enumerate(table.rows):
        for gender in filter(None, map(of_recordings.get, names)):
            if genders.setdefault(model, gender) != gender:
                raise table.error(row, f"the model '{model}' has recordings of both genders; give --gender")
    return genders


def _to_trials(request: Request) -> None:
    trials, alize = read_trials(request.source), request.to == "alize"
    if alize != (request.target.suffix.lower() == ".ndx"):
        raise FileError(
            request.target,
            "ALIZE's trial lists must end in .ndx and sjfa's must not, as their columns are in another order; rename "
            "the output",
        )
    text = alize_index(trials) if alize else _trial_lines(request.target, trials)

    def replaceable(path: Path) -> bool:
        """Any list could pass for trials, so only one of these same trials is replaced."""
        try:
            earlier = read_trials(path)
        except SjfaError:
            return False
        return sorted(earlier.table.rows) == sorted(row[: 2 if alize else 3] for row in trials.table.rows)

    prepare_output(request.target, "a list of these trials", replaceable, request.inputs)
    write_text(request.target, text)


def _trial_lines(path: Path, trials: Trials) -> str:
    cell, gap = cell_writer(path), separator_for(path)
    return "".join([gap.join(map(cell, row)) + "\n" for row in trials.table.rows])


SCORES: Writers = {"npz": _to_npz} | dict.fromkeys(["sjfa", "nist", "alize"], _to_results)
TRIALS: Writers = dict.fromkeys(["sjfa", "alize"], _to_trials)
