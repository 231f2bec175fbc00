"""Progressive adaptation on files: the checks, the weights, and the adapted models with their histories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import isnan
from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, UsageError
from sjfa_tools.formats.lists.history import history_lines, is_history
from sjfa_tools.formats.lists.results import Results, in_key_order
from sjfa_tools.formats.lists.trials import Trials
from sjfa_tools.formats.writing import prepare_output, write_text
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import distinct, in_blocks, put_rows
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.normalisation import Normaliser
from sjfa_tools.scoring.progressive import Items, Learners, LearningSettings, ProgressiveScorer
from sjfa_tools.scoring.scorers import Rows
from sjfa_tools.scoring.weighing import Compare, Past, Weighing, weigh
from sjfa_tools.settings import setting
from sjfa_tools.stages.score.memory import Memory, Recent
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
        "Adapt each model to its tests as they are scored. 'unsupervised' weights each test by its score, 'oracle' "
        "uses the true labels, and 'threshold' takes the tests that reach --threshold.",
        choices=("none", "unsupervised", "oracle", "threshold"),
    )
    threshold: float = setting(
        3.5,
        "With --progressive threshold, the TZ-normalised score that a test needs in order to be added to the model.",
        low=-1e6,
        high=1e6,
    )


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
        self._function = read_wmap(self._wmap) if self._wmap else None
        if self._function and settings.protocol == "paper":
            self.settings = replace(settings, prior=self._function.prior)
        self._given = _given(listed, settings, files.weigh_by)
        self._memory = Memory(models, self._function if settings.protocol != "paper" else None)
        self.fingerprint = self._wmap and self._wmap.record.checksum, self._given.tolist()
        llrs = score_record(files.weigh_by) if files.weigh_by else None
        calibration = llrs.lineage.get("calibration", {}).get("fingerprint") if llrs else None
        self.weigher = self._wmap.record.checksum if self._wmap else calibration
        self._weights = np.zeros(len(trials))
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
            raise UsageError(
                "--save and --history need a name, not '-'; info --history prints the history of saved models"
            )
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
        group: int,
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

        names, by_row = (
            np.array(self.trials.tests.texts(), object)[trials].tolist(),
            np.array([rows[pairs[0]], pairs[1]]),
        )
        places = self._memory.places(by_row[0], names)
        past = self._memory.past(places, dict(zip(names, pairs[1].tolist(), strict=True)), group)
        has_rivals = self._function and self.settings.protocol == "shared"
        enrolled = np.union1d(rows, past.settled.models) if has_rivals else rows[:0]
        items = Items(backend, tests, self._memory.evidence(places, enrolled))
        initial = np.full(len(trials), np.nan)
        if tz and (self.files.save or self.files.history or not len(self._given)):
            prefix = "initial_" if stored.histories else ""
            initial = items.scores(tz, models.mapped(partial(stored.models, backend, prefix=prefix)), pairs)

        def compare(some: np.ndarray) -> np.ndarray:
            assert tz
            assert self._function
            first, second = np.where(some < 0, tests.count + len(places) + np.searchsorted(enrolled, ~some), some)
            used, positions = distinct(first)
            as_models = Rows.of(items.evidence).only(used).mapped(backend.models)
            return self._function.llrs(items.scores(tz, as_models, np.array([positions, second])))

        weighing = self._weighing(by_row, trials, initial, past, compare if self._function else None)
        self._weights[trials] = weighing.weights[-len(trials) :]
        if self.files.save or self.files.history:
            self._memory.renew(self._recorded(weighing, places, by_row, names, initial, items), weighing.tallies, group)
        scorer = ProgressiveScorer(
            backend, normaliser, self.settings, items, pairs, weighing.lessons, normaliser.norm == "tza"
        )
        scores, estimate = np.full(len(trials), np.nan), backend.estimator([stored.recordings[row] for row in rows])
        for batch, adapted, own, its_scores in scorer.score(models.mapped(learners), estimate, job):
            scores[own] = its_scores
            if self._adapted:
                put_rows(self._adapted, rows[batch], adapted)
        return scores

    def _weighing(
        self, pairs: np.ndarray, trials: np.ndarray, initial: np.ndarray, past: Past, compare: Compare | None
    ) -> Weighing:
        if self.settings.progressive != "unsupervised":
            taken = self._given[trials] if len(self._given) else initial >= self.settings.threshold
            return Weighing.fixed(pairs[1], taken.astype(float))
        llrs = self._function.llrs(initial) if self._function else self._given[trials]
        return weigh(pairs, llrs, self.settings, past, compare)

    def _recorded(
        self,
        weighing: Weighing,
        places: list[tuple[int, int]],
        pairs: np.ndarray,
        names: list[str],
        initial: np.ndarray,
        items: Items,
    ) -> dict[int, Recent]:
        """Put the trials into the histories, and give the recent candidates. `places` are those of the past's."""
        histories, first = self._memory.histories, pairs[1].max() + 1
        entries, numbers = [*places], [*range(first, first + len(places)), *pairs[1].tolist()]
        for model, name, score in zip(pairs[0].tolist(), names, initial.tolist(), strict=True):
            entries.append((model, len(histories[model])))
            histories[model].append([name, 0.0, self.settings.progressive, None if isnan(score) else score])
        for (model, place), weight in zip(entries, weighing.weights.tolist(), strict=True):
            histories[model][place][1] = weight
        recent: dict[int, Recent] = {model: {} for model in np.unique(pairs[0]).tolist()}
        for entry in weighing.recent.tolist():
            recent[entries[entry][0]][entries[entry][1]] = items.evidence.rows(
                slice(numbers[entry], numbers[entry] + 1)
            )
        return recent

    def write(self) -> None:
        """Save the models and their histories, if that was asked for."""
        models, adapted = self.models, self._adapted
        histories = self._memory.histories
        if self.files.save and adapted:
            arrays = models.learner_arrays(adapted)
            write_shards(
                self.files.save,
                self._record,
                models.model_file(),
                dict(zip(models.ids, models.recordings, strict=True)),
                lambda rows: self._memory.arrays(rows) | {name: array[rows] for name, array in arrays.items()},
                _ROWS_AT_ONCE,
                histories=histories,
                audio=models.audio_files(),
            )
        if self.files.history:
            lines = history_lines(models.ids, models.recordings, histories, self.files.history)
            write_text(self.files.history, "".join(lines))

    def summary(self) -> str:
        weights = self._weights
        return f"the tests' weights add up to {weights.sum():,.1f}, and {np.sum(weights > 0.5):,} of them are above 0.5"


def _given(trials: Trials, settings: ProgressiveSettings, llrs: Path | None) -> np.ndarray:
    """The trials' log-likelihood ratios or labels, if their weights follow from those, and otherwise none."""
    if llrs:
        if is_calibrated(llrs) is False:
            raise FileError(llrs, "holds scores that are not log-likelihood ratios; put them through calibrate")
        return in_key_order(trials, Results(llrs))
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
        remedy = "make the models again with adapt --estimate in-turn"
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
        cause = f"the model '{model}' of {models.path} already holds '{test}', so it is no test of that model{count}"
        raise trials.table.error(
            repeats[0], f"{cause}; remove the trial, or start from models that do not include that recording"
        )
