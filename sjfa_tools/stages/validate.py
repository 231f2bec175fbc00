"""A system and labelled recordings to its error rates on them."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.evaluation.bootstrap import interval, resampled_cllr
from sjfa_tools.evaluation.llr import bayes_threshold
from sjfa_tools.evaluation.measures import measures
from sjfa_tools.evaluation.rates import Costs
from sjfa_tools.parallel import distinct
from sjfa_tools.progress import log
from sjfa_tools.reports.page import prepare_page
from sjfa_tools.scoring.verifier import SpeechSettings
from sjfa_tools.settings import setting
from sjfa_tools.stages.development import MOST_RECORDINGS
from sjfa_tools.stages.labelled import Key, Labelled, read_labelled
from sjfa_tools.stages.score.lists import ListScorer
from sjfa_tools.store.pretrained import open_system

_SECONDS = 0, 2, 5, 10, 20, 60, np.inf  # of speech, on the side that has less
_CONFIDENCE = 0.95


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(SpeechSettings, Costs):
    skip_failed: bool = setting(False, "Go on if a recording cannot be read, and count its trials as declined.")


def validate(
    system: Path, data: Path, settings: ValidationSettings, report: Path | None = None, run_pipes: bool = False
) -> dict[str, Any]:
    """Return the results that `--json` prints. A declined trial counts with a log-likelihood ratio of 0."""
    if report:
        prepare_page(report)
    file, labelled = open_system(system), read_labelled(data, run_pipes, settings.skip_failed)
    groups, pairs, labels = labelled.key or _every_pair(labelled)
    if labels.all() or not labels.any():
        raise FileError(
            data,
            "gives trials of only one class; it needs two speakers of one gender, and one speaker with two sessions",
        )
    rows, scorer = (
        distinct(np.concatenate([pairs[1], *groups]))[0],
        ListScorer(file.verifier(), labelled.audio, settings),
    )
    outcome = scorer.score(scorer.encode(rows), groups, pairs)
    scorer.explain(data, outcome)
    llrs, speakers = outcome.llrs, labelled.speakers[[np.array([group[0] for group in groups])[pairs[0]], pairs[1]]]

    def rates(own: np.ndarray) -> dict[str, Any]:
        targets, nontargets = llrs[own & labels], llrs[own & ~labels]
        return measures(targets, nontargets, settings) | {"declined": float(np.mean(~outcome.decided[own]))}

    threshold, population = bayes_threshold(settings), labelled.population(rows)
    result = {"system": str(system), "fingerprint": file.record.checksum, "data": population} | rates(
        np.ones(len(llrs), bool)
    )
    result |= {
        "misses": float(np.mean(llrs[labels] < threshold)),
        "false_alarms": float(np.mean(llrs[~labels] >= threshold)),
    }
    has_interval = len(np.unique(speakers[0, labels])) > 1
    result["cllr_interval"] = interval(resampled_cllr(llrs, labels, speakers), _CONFIDENCE) if has_interval else []
    spans = {_title(*span): (span[0] <= outcome.seconds) & (outcome.seconds < span[1]) for span in pairwise(_SECONDS)}
    result["by_duration"] = {title: rates(own) for title, own in spans.items() if own.any()}
    if report:
        from sjfa_tools.reports.validation import write_validation  # loads matplotlib

        write_validation(report, result, llrs[labels], llrs[~labels], threshold, scorer.verifier.llr_function.bounds)
    return result


def _every_pair(data: Labelled) -> Key:
    if len(rows := data.chosen(MOST_RECORDINGS)) < len(data.speakers):
        log.info("%s: only %s of its recordings are used, since those are enough", data.path, f"{len(rows):,}")
    known, tests = np.nonzero(np.triu(data.may_meet(rows[:, None], rows)))
    return Key(
        rows[:, None].tolist(), np.array([known, rows[tests]]), data.speakers[rows[known]] == data.speakers[rows[tests]]
    )


def _title(shortest: float, longest: float) -> str:
    return f"{shortest} s or more" if np.isinf(longest) else f"{shortest} to {longest} s"
