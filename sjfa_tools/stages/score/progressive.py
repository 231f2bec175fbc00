"""Progressive adaptation on files: the checks, the weights, and the adapted models with their histories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, UsageError
from sjfa_tools.formats.lists.history import HistoryEntry, history_lines, is_history
from sjfa_tools.formats.lists.results import Results, in_key_order
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import in_blocks, put_rows
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.normalisation import Normaliser
from sjfa_tools.scoring.progressive import Learners, LearningSettings, Outcome, ProgressiveScorer, learning_weights
from sjfa_tools.scoring.scorers import Rows
from sjfa_tools.settings import setting
from sjfa_tools.store.record import Lineage, Record, require_together
from sjfa_tools.store.scores import is_calibrated, score_record
from sjfa_tools.store.shards import shards_are_current, write_shards
from sjfa_tools.store.speakers import Speakers
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.wmap import read_wmap

_ROWS_AT_ONCE = 64


@dataclass(frozen=True, kw_only=True)
class ProgressiveSettings(LearningSettings):
    progressive: str = setting(
        "none",
        "Let each model learn from its trials, weighted by their scores, by their labels, or by a hard decision.",
        choices=("none", "unsupervised", "oracle", "threshold"),
    )
    threshold: float = setting(3.5, "The TZ score from which --progressive threshold takes a test.", low=-1e6, high=1e6)


@dataclass(frozen=True)
class ProgressiveFiles:
    wmap: Path | None = None
    save: Path | None = None
    history: Path | None = None
    trust_wmap: bool = False  # use a WMAP that has no record of its system
    weigh_by: Path | None = None  # log-likelihood ratios of the same trials, in place of a WMAP


class Adaptation:
    """One run of progressive adaptation. `cohort` is the fingerprint of the Z statistics if they follow the models.

    The trials are given as they are `listed`, perhaps by path, and under their ids.
    """

    def __init__(
        self,
        models: Speakers,
        listed: Trials,
        trials: Trials,
        settings: ProgressiveSettings,
        files: ProgressiveFiles,
        cohort: str,
    ) -> None:
        _require_sums(models)
        require_new_tests(models, trials, models.recordings)
        self.models, self.trials, self.settings, self.files, self._cohort = models, trials, settings, files, cohort
        self._wmap = TensorFile(files.wmap, "wmap") if files.wmap else None
        self._weights_of = read_wmap(self._wmap) if self._wmap else None
        self._given = _given_weights(listed, settings, files.weigh_by)
        self.fingerprint = self._wmap and self._wmap.record.checksum, self._given.tolist()
        llrs = score_record(files.weigh_by) if files.weigh_by else None
        calibration = llrs.lineage.get("calibration", {}).get("fingerprint") if llrs else None
        self.weigher = self._wmap.record.checksum if self._wmap else calibration
        self._outcome = Outcome(*np.full((3, len(trials)), np.nan))
        self._adapted: Learners | None = None

    def require_system(self, lineage: Lineage) -> None:
        """Refuse a WMAP from the scores of any system but this."""
        if not self._wmap:
            return
        if "scoring" not in self._wmap.record.lineage and not self.files.trust_wmap:
            cause = "was trained on scores with no record of their system; score them again, or use --trust-wmap"
            raise FileError(self._wmap.path, cause)
        try:
            require_together(self._wmap.path, self._wmap.record.lineage, Path("this run"), lineage)
        except SjfaError as error:
            sides = str(error).partition("\n")[2]
            cause = f"was trained on another system's scores; run train-wmap on this one's, with its cohort\n{sides}"
            raise FileError(self._wmap.path, cause) from None

    def outputs_are_current(self, scores: Record, inputs: list[Path], output: Path) -> bool:
        """Whether the files besides the scores need no writing. Raises if they must not be written."""
        save, history = self.files.save, self.files.history
        outputs = [path.resolve() for path in (output, save, history) if path]
        if len(set(outputs)) < len(outputs):
            raise UsageError("SCORES, --save and --history each need a name of their own")
        if Path("-") in (save, history):
            raise UsageError("--save and --history need a name, not '-'; info --history prints that of saved models")
        if history:
            prepare_output(history, "a history", is_history, inputs)
        if not save:
            return not history
        details = {"sums": True, "saved": True, "cohort": self._cohort}
        if self.models.record.kind == "svms":
            impostors = self.models.impostors()
            details["impostors"], inputs = impostors.reference_from(save), [*inputs, impostors.path]
        if save.exists() and any(save.samefile(source) for source in inputs):
            raise FileError(save, "is an input too; save to another folder, so that a failed run loses nothing")
        stored = self.models.record
        self._record = Record.of(stored.kind, stored.settings, stored.lineage, scores.stamp, **details)
        return shards_are_current(save, self._record, self.models.model_file()) and not history

    def scored(
        self,
        backend: Backend,
        normaliser: Normaliser,
        models: Rows,
        tests: Rows,
        pairs: np.ndarray,
        trials: np.ndarray,
        job: Job,
    ) -> np.ndarray:
        """Scores of some trials of the list, as pairs (2, P) of positions. Reading `models` gives their stored rows."""
        stored, rows, tz = self.models, models.read(np.arange(models.count)), None
        if normaliser.norm in ("tz", "tza"):
            tz = normaliser
        elif normaliser.cohort and not len(self._given):
            tz = Normaliser("tz", normaliser.cohort)
        learners = partial(stored.learners, backend, cohort=self._cohort)
        if self.files.save and not self._adapted:
            self._adapted = in_blocks(learners, len(stored), _ROWS_AT_ONCE)

        def weigh(own: np.ndarray, initial: np.ndarray) -> np.ndarray:
            if self._weights_of:
                return self._weights_of(initial)
            return (self._given[trials[own]] if len(self._given) else initial >= self.settings.threshold).astype(float)

        scorer = ProgressiveScorer(backend, normaliser, self.settings, tests, weigh, tz)
        estimate = backend.estimator([stored.recordings[row] for row in rows])
        for batch, adapted, own, outcome in scorer.score(models.mapped(learners), estimate, pairs, job):
            put_rows(self._outcome, trials[own], outcome)
            if self._adapted:
                put_rows(self._adapted, rows[batch], adapted)
        return self._outcome.scores[trials]

    def write(self) -> None:
        """Save the models and their histories, if that was asked for."""
        models, adapted = self.models, self._adapted
        histories = self._histories() if self.files.save or self.files.history else []
        if self.files.save and adapted:
            write_shards(
                self.files.save,
                self._record,
                models.model_file(),
                dict(zip(models.ids, models.recordings, strict=True)),
                lambda rows: {name: array[rows] for name, array in models.learner_arrays(adapted).items()},
                _ROWS_AT_ONCE,
                histories=histories,
                audio=models.audio_files(),
            )
        if self.files.history:
            lines = history_lines(models.ids, models.recordings, histories, self.files.history)
            write_text(self.files.history, "".join(lines))

    def summary(self) -> str:
        weights = self._outcome.weights
        return f"the tests weighed {weights.sum():,.1f} in all, and {np.sum(weights > 0.5):,} of them over a half"

    def _histories(self) -> list[list[HistoryEntry]]:
        earlier = self.models.histories or [[] for _ in self.models.ids]
        histories = {model: list(tests) for model, tests in zip(self.models.ids, earlier, strict=True)}
        columns = self.trials.models.texts(), self.trials.tests.texts(), *np.array(self._outcome[1:]).tolist()
        for model, test, weight, score in zip(*columns, strict=True):
            histories[model].append([test, weight, self.settings.progressive, None if isnan(score) else score])
        return list(histories.values())


def _given_weights(trials: Trials, settings: ProgressiveSettings, llrs: Path | None) -> np.ndarray:
    """The trials' weights if they are known before any scoring, and otherwise none."""
    if llrs:
        if is_calibrated(llrs) is False:
            raise FileError(llrs, "holds scores that are not log-likelihood ratios; put them through calibrate")
        return learning_weights(in_key_order(trials, Results(llrs)), settings.prior)
    if settings.progressive != "oracle":
        return np.zeros(0)
    try:
        return trials.labels()
    except SjfaError as error:
        raise SjfaError(f"{error}; --progressive oracle learns from the labels, and unsupervised needs none") from None


def _require_sums(models: Speakers) -> None:
    if models.has_sums:
        return
    remedy = "run adapt again with --enrol or --sums" + ", and then svm-train" * (models.record.kind == "svms")
    if models.estimate == "jointly":
        remedy = "they need adapt --estimate in-turn"
    elif models.histories:
        remedy = "go on from the models that score --save wrote"
    raise FileError(models.path, f"lacks the sums that --progressive adds to; {remedy}")


def require_new_tests(models: Speakers, trials: Trials, enrolment: Sequence[Sequence[str]] = ()) -> None:
    """Refuse a trial whose model has learned from its test or, if the enrolment is given, was enrolled on it."""
    held = {(model, name) for model, names in zip(models.ids, enrolment, strict=False) for name in names}
    histories = zip(models.ids, models.histories, strict=False)
    held |= {(model, name) for model, tests in histories for name, weight, *_ in tests if weight}
    pairs = zip(trials.models.texts(), trials.tests.texts(), strict=True)
    if repeats := [row for row, pair in enumerate(pairs) if pair in held]:
        model, test = trials.models[repeats[0]], trials.tests[repeats[0]]
        count = f" ({len(repeats):,} trials are like this)" if repeats[1:] else ""
        cause = f"the model '{model}' of {models.path} already holds '{test}', so it is no test{count}"
        raise trials.table.error(repeats[0], f"{cause}; remove the trial, or start from the models before it")
