"""Progressive adaptation on files: the checks, the weights, and the adapted models with their histories."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, UsageError
from sjfa_tools.factors.corpus import whole_groups
from sjfa_tools.formats.lists.history import HistoryEntry, history_lines, is_history
from sjfa_tools.formats.lists.results import Results, in_key_order
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import blocks, for_each, scratch
from sjfa_tools.scoring.normalisation import Cohort, TzNorm
from sjfa_tools.scoring.progressive import Learners, Outcome, ProgressiveScorer, ProgressiveSettings, posterior
from sjfa_tools.stages.systems import LinearSystem, Recordings
from sjfa_tools.store.learners import learner_arrays, read_learners
from sjfa_tools.store.record import Lineage, Record, require_together
from sjfa_tools.store.scores import is_calibrated
from sjfa_tools.store.shards import Shards, shards_are_current, write_shards
from sjfa_tools.store.tensors import TensorFile
from sjfa_tools.store.wmap import read_wmap

_TRIALS_AT_ONCE = 2048  # in one piece of parallel work
_TRIALS_FOR_A_MODEL = 16  # what each model counts as besides, which bounds the memory of a piece
_ROWS_AT_ONCE = 64


@dataclass(frozen=True)
class ProgressiveFiles:
    wmap: Path | None = None
    save: Path | None = None
    history: Path | None = None
    trust_wmap: bool = False  # use a WMAP that has no record of its system
    weigh_by: Path | None = None  # log-likelihood ratios of the same trials, in place of a WMAP


class Adaptation:
    """One run of progressive adaptation. `cohort` is the fingerprint of the cohort under tza, and otherwise empty.

    The trials are given as they are `listed`, perhaps by path, and under their ids.
    """

    def __init__(
        self,
        models: Shards,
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
            from sjfa_tools.stages.svm import impostors_of, reference_to

            impostors = impostors_of(self.models)
            details["impostors"], inputs = reference_to(impostors, save), [*inputs, impostors.path]
        if save.exists() and any(save.samefile(source) for source in inputs):
            raise FileError(save, "is an input too; save to another folder, so that a failed run loses nothing")
        stored = self.models.record
        self._record = Record.of(stored.kind, stored.settings, stored.lineage, scores.stamp, **details)
        return shards_are_current(save, self._record, self.models.model_file()) and not history

    def scored(
        self,
        system: LinearSystem,
        tests: Recordings,
        used: tuple[np.ndarray, ...],
        pairs: np.ndarray,
        trials: np.ndarray,
        norm: str,
        cohort: Cohort | None,
        job: Job,
    ) -> np.ndarray:
        """Scores of some trials of the list, as pairs (2, P) of positions among the `used` rows of models and tests."""
        vectors, evidence = self._prepared(system, tests, used[1])
        tz = TzNorm.of(cohort, vectors) if cohort else None
        gaussians, estimate = slice(system.jfa.ubm.shape[0]), system.estimator(used[0])

        def as_tests(sums: Statistics) -> np.ndarray:
            return system.vectors(Statistics(sums.n[:, gaussians], sums.f[:, gaussians]))

        scorer = ProgressiveScorer(self.settings, norm, tz, vectors, evidence, self._weigh, estimate, as_tests)
        by_model, sizes = np.argsort(pairs[0], kind="stable"), np.bincount(pairs[0])
        starts = np.concatenate([[0], np.cumsum(sizes)])
        if self.files.save and not self._adapted:
            self._adapted = self._all_learners()

        def run(group: slice) -> None:
            own, models = by_model[starts[group.start] : starts[group.stop]], np.arange(group.start, group.stop)
            learners = read_learners(self.models, used[0][group], self._cohort)
            outcome = scorer.run(learners, models, pairs[:, own] - [[group.start], [0]], trials[own])
            _fill(self._outcome, trials[own], outcome)
            if self._adapted:
                _fill(self._adapted, used[0][group], learners)

        groups = [group for group, _ in whole_groups(sizes + _TRIALS_FOR_A_MODEL, _TRIALS_AT_ONCE)]
        for_each(run, job.share(groups), "adapting")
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
                lambda rows: learner_arrays(Learners(*(part[rows] for part in adapted)), models.record.kind),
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

    def _weigh(self, trials: np.ndarray, initial: np.ndarray) -> np.ndarray:
        if self._weights_of:
            return self._weights_of(initial)
        return (self._given[trials] if len(self._given) else initial >= self.settings.threshold).astype(float)

    def _prepared(self, system: LinearSystem, tests: Recordings, rows: np.ndarray) -> tuple[np.ndarray, Statistics]:
        """Each test as a vector to be scored, and as evidence to be added."""
        vectors = scratch(len(rows), system.jfa.ubm.means.size)
        evidence = Statistics(*(scratch(len(rows), *part.shape[1:]) for part in self.models.statistics(np.arange(1))))

        def fill(block: slice) -> None:
            statistics = system.statistics(tests, rows[block])
            vectors[block] = system.vectors(statistics)
            _fill(evidence, block, system.jfa.evidence(statistics))

        for_each(fill, blocks(len(rows), _ROWS_AT_ONCE), "tests")
        return vectors, evidence

    def _all_learners(self) -> Learners:
        count, first = len(self.models), read_learners(self.models, np.arange(1), self._cohort)

        def unfilled(row: np.ndarray) -> np.ndarray:
            shape = count, *row.shape[1:]
            return scratch(*shape) if row.dtype == np.float32 else np.empty(shape, row.dtype)

        everyone = Learners(*map(unfilled, first))
        for block in blocks(count, _ROWS_AT_ONCE):
            _fill(everyone, block, read_learners(self.models, np.arange(block.start, block.stop), self._cohort))
        return everyone

    def _histories(self) -> list[list[HistoryEntry]]:
        earlier = self.models.histories or [[] for _ in self.models.ids]
        histories = {model: list(tests) for model, tests in zip(self.models.ids, earlier, strict=True)}
        columns = self.trials.models.texts(), self.trials.tests.texts(), *np.array(self._outcome[1:]).tolist()
        for model, test, weight, score in zip(*columns, strict=True):
            histories[model].append([test, weight, self.settings.progressive, None if isnan(score) else score])
        return list(histories.values())


def _fill(wholes: tuple[np.ndarray, ...], rows: np.ndarray | slice, parts: tuple[np.ndarray, ...]) -> None:
    for whole, part in zip(wholes, parts, strict=True):
        whole[rows] = part


def _given_weights(trials: Trials, settings: ProgressiveSettings, llrs: Path | None) -> np.ndarray:
    """The trials' weights if they are known before any scoring, and otherwise none."""
    if llrs:
        if is_calibrated(llrs) is False:
            raise FileError(llrs, "holds scores that are not log-likelihood ratios; put them through calibrate")
        return posterior(in_key_order(trials, Results(llrs)), settings.prior)
    if settings.progressive != "oracle":
        return np.zeros(0)
    try:
        return trials.labels()
    except SjfaError as error:
        raise SjfaError(f"{error}; --progressive oracle learns from the labels, and unsupervised needs none") from None


def _require_sums(models: Shards) -> None:
    if models.record.details.get("sums"):
        return
    remedy = "run adapt again with --enrol or --sums" + ", and then svm-train" * (models.record.kind == "svms")
    if models.lineage["adaptation"]["estimate"] == "jointly":
        remedy = "they need adapt --estimate in-turn"
    elif models.histories:
        remedy = "go on from the models that score --save wrote"
    raise FileError(models.path, f"lacks the sums that --progressive adds to; {remedy}")


def require_new_tests(models: Shards, trials: Trials, enrolment: Sequence[Sequence[str]] = ()) -> None:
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
