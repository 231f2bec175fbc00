"""Development scores to a WMAP function."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError
from sjfa_tools.formats.digests import file_digest
from sjfa_tools.formats.lists.results import Results, in_key_order, read_key
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.progress import log, silenced
from sjfa_tools.scoring.wmap import Wmap
from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.record import Record
from sjfa_tools.store.scores import score_record
from sjfa_tools.store.tensors import tensors_are_current, write_tensors
from sjfa_tools.store.wmap import wmap_arrays

_SCORES_A_GAUSSIAN = 20
_MIN_SCORES = 5
_ITERATIONS = 50


@dataclass(frozen=True, kw_only=True)
class WmapSettings(Settings):
    prior: float = setting(
        0.1,
        "Prior probability of a target, with which the function turns a score into a weight.",
        low=1e-6,
        high=1 - 1e-6,
    )
    gaussians: int = setting(
        2,
        "Maximum number of Gaussians for the target scores, and for the non-target scores. Each Gaussian needs 20 "
        "scores.",
        low=1,
        high=64,
    )


def train_wmap(key: Path, scores: Path, wmap: Path, settings: WmapSettings) -> None:
    """Fit a mixture to the target scores and one to the others. The file remembers the system that made them."""
    trials = read_key(key)
    labels, values, made = trials.labels(), in_key_order(trials, Results(scores)), score_record(scores)
    if made and (made.settings["norm"] != "tz" or made.settings.get("adapted")):
        raise FileError(scores, "WMAP needs the scores of the initial models; score those with --norm tz alone")
    counts = {"targets": int(labels.sum()), "nontargets": int((~labels).sum())}
    if min(counts.values()) < _MIN_SCORES:
        found = f"has {counts['targets']} targets and {counts['nontargets']} non-targets"
        raise FileError(key, f"{found}, and WMAP needs at least {_MIN_SCORES} of each; add trials")
    if values[labels].mean() <= values[~labels].mean():
        raise FileError(scores, f"its targets score no higher than the others; check the labels in {key}")
    inputs = file_digest(scores), trials.fingerprint, labels.tolist()
    record = Record.of("wmap", settings.table(), made.lineage if made else {}, inputs, **counts)
    if tensors_are_current(wmap, record, [key, scores]):
        return
    function = Wmap(_mixture(values[labels], settings), _mixture(values[~labels], settings), settings.prior)
    write_tensors(wmap, record, wmap_arrays(function))
    means = (function(values[chosen]).mean() for chosen in (labels, ~labels))
    log.info("%s: the mean weight is %.3f for targets and %.3f for others", wmap, *means)
    if "scoring" not in record.lineage:
        log.warning("%s: has no record of the system that made it, so score will need --trust-wmap", scores)


def _mixture(scores: np.ndarray, settings: WmapSettings) -> Gmm:
    from sjfa_tools.gmm.training import Frames, UbmSettings, train_ubm  # loads numba

    gaussians = max(min(settings.gaussians, len(scores) // _SCORES_A_GAUSSIAN), 1)
    frames = Frames.of(scores.astype(np.float32)[:, None])
    with silenced():
        return train_ubm(frames, UbmSettings(gaussians=gaussians, iterations=_ITERATIONS, beam=0))
