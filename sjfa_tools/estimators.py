"""The models as estimators in scikit-learn's manner, for arrays in a notebook. They train what the commands train.

A constructor only stores settings, which are the command's options. What `fit` learns ends in an underscore.
"""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

from sjfa_tools.errors import SjfaError, located, suggestion
from sjfa_tools.factors.corpus import BLOCK_ROWS, Corpus
from sjfa_tools.factors.structural import SjfaSettings, leaf_settings, train_sjfa
from sjfa_tools.factors.training import JfaSettings, train_jfa
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Gmm, Statistics
from sjfa_tools.gmm.training import Frames, UbmSettings, train_ubm
from sjfa_tools.gmm.tree import TreeSettings, tree_of
from sjfa_tools.parallel import distinct, in_blocks, ordered_map, stacked
from sjfa_tools.scoring.backends.base import Backend
from sjfa_tools.scoring.backends.ivectors import IvectorSettings, train_ivector_model
from sjfa_tools.scoring.backends.linear import LinearBackend
from sjfa_tools.scoring.backends.vectors import BackendSettings, train_backend
from sjfa_tools.scoring.normalisation import COHORT_TOP, NORMS, Cohort, Normaliser, score_trials
from sjfa_tools.scoring.scorers import Rows
from sjfa_tools.settings import Settings, setting

__all__ = ["JFA", "PLDA", "UBM", "IVectors", "RecordingStatistics", "StructuralJFA"]

type Labels = Sequence[Any] | np.ndarray


@dataclass(frozen=True, repr=False)
class RecordingStatistics:
    """Counts `n` (recordings, G) and centred sums `f` (recordings, G, D) under a `ubm`. Index it like an array."""

    ubm: Gmm
    n: np.ndarray
    f: np.ndarray
    log_likelihood: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.f.shape

    def __repr__(self) -> str:
        return "<statistics of {} recordings, under {} Gaussians of {} columns>".format(*self.shape)

    def __len__(self) -> int:
        return len(self.n)

    def __getitem__(self, index: Any) -> RecordingStatistics:
        rows = np.atleast_1d(np.arange(len(self))[index])
        return RecordingStatistics(self.ubm, self.n[rows], self.f[rows], self.log_likelihood[rows])


class _Estimator:
    _settings: ClassVar[type[Settings]]

    def __init_subclass__(cls) -> None:
        """Show the settings in help() and in a notebook's completions."""
        if kind := getattr(cls, "_settings", None):
            cls.__signature__ = inspect.signature(kind).replace(return_annotation=inspect.Signature.empty)  # type: ignore[attr-defined]

    def __init__(self, **settings: Any) -> None:
        self.set_params(**({declared.name: declared.default for declared in fields(self._settings)} | settings))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {declared.name: getattr(self, declared.name) for declared in fields(self._settings)}

    def set_params(self, **settings: Any) -> Self:
        for name, value in settings.items():
            if name not in (known := [declared.name for declared in fields(self._settings)]):
                raise SjfaError(f"{type(self).__name__} has no setting '{name}'{suggestion(name, known)}")
            setattr(self, name, value)
        return self

    def fit_transform(self, data: Any, speakers: Labels | None = None) -> Any:
        data = list(data) if isinstance(data, Iterator) else data
        return self.fit(data, speakers).transform(data)

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            raise _NotFittedError(f"this {type(self).__name__} has no {name} yet; call fit first")
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __repr__(self) -> str:
        defaults = type(self)().get_params()
        changed = (f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults[name])
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it need not be installed."""
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(None, TargetTags(required=False), TransformerTags())


class _NotFittedError(SjfaError, AttributeError):
    pass


class UBM(_Estimator):
    """As train-ubm and accumulate-stats. Recordings are a list of feature arrays (frames, D). Learns `gmm_`."""

    _settings = UbmSettings

    def fit(self, recordings: Iterable[np.ndarray], speakers: Labels | None = None) -> Self:
        features = _checked_features(recordings)
        frames = Frames(list(map(len, features)), features.__getitem__)
        self.gmm_ = train_ubm(frames, UbmSettings(**self.get_params()))
        return self

    def transform(self, recordings: Iterable[np.ndarray]) -> RecordingStatistics:
        aligner, features = Aligner(self.gmm_, self.beam), _checked_features(recordings, self.gmm_.shape[1])

        def align(row: int) -> tuple[np.ndarray, ...]:
            with located(f"recording {row}"):
                statistics, log_likelihood = aligner.statistics(features[row])
            return *statistics, np.array([log_likelihood])

        return RecordingStatistics(self.gmm_, *stacked(ordered_map(align, range(len(features))), len(features)))


@dataclass(frozen=True, kw_only=True)
class _NormSettings(Settings):
    norm: str = setting("none", "Score normalisation.", choices=tuple(norm for norm in NORMS if norm != "tza"))
    top: int = setting(COHORT_TOP, "Highest cohort scores that AS-norm uses.", low=2)


class _Comparer(_Estimator):
    """An estimator that also scores trials."""

    backend_: Backend

    def compare(
        self, known: Any, questioned: Any, *, cohort: Any = None, norm: str = "none", top: int = COHORT_TOP
    ) -> np.ndarray:
        """Scores (known, questioned) of every pair of recordings. A `norm` needs a `cohort` of other speakers'."""
        settings = _NormSettings(norm=norm, top=top)
        if (settings.norm == "none") != (cohort is None):
            raise SjfaError("give a cohort together with a norm, or give neither")
        backend, normaliser = self.backend_, Normaliser()
        if cohort is not None:
            members = self._encoded(cohort)
            others = Cohort(*backend.as_cohort(members, []), np.arange(len(members.n)))
            normaliser = Normaliser(settings.norm, others, settings.top, backend.scorer)
        models, tests = (
            Rows.of(backend.models(backend.evidence(self._encoded(known)))),
            Rows.of(self._encoded(questioned)),
        )
        pairs = np.indices((models.count, tests.count)).reshape(2, -1)
        return score_trials(normaliser, models, tests.mapped(backend.tests), pairs).reshape(models.count, -1)

    def _encoded(self, recordings: Any) -> Statistics:
        """From statistics under the UBM of the training."""
        ubm = _checked_statistics(recordings).ubm
        if ubm is not self.ubm_ and not np.array_equal(ubm.means, self.ubm_.means):
            raise SjfaError(
                f"these statistics are of another UBM than those that this {type(self).__name__} was fit to"
            )
        return Statistics(recordings.n, recordings.f)

    def _corpus(self, recordings: RecordingStatistics, speakers: Labels | None) -> Corpus:
        order, sizes = _by_speaker(speakers, len(_checked_statistics(recordings)))
        self.ubm_, whole = recordings.ubm, Statistics(recordings.n, recordings.f)
        return Corpus(sizes, lambda rows: whole.rows(order[rows]), recordings.log_likelihood[order].sum())


class JFA(_Comparer):
    """As train-jfa, on the statistics that a UBM gives. Learns `model_`. Scores are linear."""

    _settings: ClassVar[type[Settings]] = JfaSettings

    def fit(self, statistics: RecordingStatistics, speakers: Labels | None) -> Self:
        corpus = self._corpus(statistics, speakers)
        self.model_ = train_jfa(self.ubm_, corpus, JfaSettings(**self.get_params()))
        self.backend_ = LinearBackend(self.model_)
        return self

    def transform(self, statistics: RecordingStatistics) -> np.ndarray:
        """What `embed` gives: each recording's speaker factors or, with a speaker rank of 0, its supervector."""
        encoded = Rows.of(self._encoded(statistics))
        return in_blocks(encoded.mapped(self.backend_.embeddings).read, encoded.count, BLOCK_ROWS)

    def supervectors(self, statistics: RecordingStatistics) -> np.ndarray:
        """What `adapt` gives: each recording's offsets Vy + Dz (recordings, G x D), in the UBM's deviations."""
        return self.model_.adapt(self._encoded(statistics))[:, : self.ubm_.shape[0]].reshape(len(statistics), -1)


@dataclass(frozen=True, kw_only=True)
class _StructuralSettings(SjfaSettings):
    shape: str = setting("auto", "Children at each level of the tree, such as 15/15.")


class StructuralJFA(JFA):
    """As build-tree and train-sjfa in the corpus recipe, where the tree groups Gaussians by their movement.

    Learns `tree_` and `model_`. The levels of the tree add to the scores, and change neither the speaker factors
    nor the `supervectors`.
    """

    _settings = _StructuralSettings

    def fit(self, statistics: RecordingStatistics, speakers: Labels | None) -> Self:
        corpus, settings = self._corpus(statistics, speakers), _StructuralSettings(**self.get_params())
        leaves = train_jfa(self.ubm_, corpus, plain) if (plain := leaf_settings(settings)) else None
        moves = leaves and leaves.speaker.rank and settings.variant == "levels"
        how = TreeSettings(shape=settings.shape, by="movement" if moves else "divergence")
        self.tree_ = tree_of(self.ubm_, how, leaves.speaker.loadings if leaves else None)
        self.model_ = train_sjfa(self.ubm_, self.tree_, corpus, settings, leaves=leaves)
        self.backend_ = LinearBackend(self.model_)
        return self


class IVectors(_Comparer):
    """As train-ivectors, on the statistics that a UBM gives. Learns `total_`, and a PLDA that `compare` uses."""

    _settings = IvectorSettings

    def fit(self, statistics: RecordingStatistics, speakers: Labels | None) -> Self:
        corpus = self._corpus(statistics, speakers)
        self.total_, self.backend_ = train_ivector_model(corpus, IvectorSettings(**self.get_params()))
        return self

    def transform(self, statistics: RecordingStatistics) -> np.ndarray:
        """The i-vectors (recordings, rank)."""
        encoded = Rows.of(super()._encoded(statistics))
        return in_blocks(encoded.mapped(self.total_.factors).read, encoded.count, BLOCK_ROWS)

    def _encoded(self, recordings: Any) -> Statistics:
        return Statistics.of_vectors(self.transform(recordings))


class PLDA(_Comparer):
    """As train-backend, on vectors (recordings, columns) from anywhere. Learns `backend_`."""

    _settings = BackendSettings

    def fit(self, vectors: np.ndarray, speakers: Labels | None) -> Self:
        order, sizes = _by_speaker(speakers, len(vectors := _checked_vectors(vectors)))
        self.backend_ = train_backend(vectors[order], sizes, BackendSettings(**self.get_params()))
        return self

    def transform(self, vectors: np.ndarray) -> np.ndarray:
        """The vectors after centring, LDA and length normalisation."""
        return self.backend_.evidence(self._encoded(vectors)).f[:, 0]

    def _encoded(self, recordings: Any) -> Statistics:
        return Statistics.of_vectors(_checked_vectors(np.atleast_2d(recordings), self.backend_.columns))


def _by_speaker(speakers: Labels | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of speaker, as each first appears, and how many each has."""
    if (speakers := np.asarray(speakers)).shape != (count,):
        raise SjfaError(f"expected a speaker for each of the {count:,} recordings, found shape {speakers.shape}")
    if any(speaker is None or speaker != speaker for speaker in speakers.tolist()):
        raise SjfaError("a speaker is None or NaN; leave out the recordings that have none")
    _, firsts, numbers = np.unique(speakers.astype(str), return_index=True, return_inverse=True)
    ranks = distinct(firsts[numbers])[1]
    return np.argsort(ranks, kind="stable"), np.bincount(ranks)


def _checked_rows(given: Any, what: str, columns: int = 0) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            rows = np.asarray(given, np.float32)
    except ValueError, TypeError:
        raise SjfaError(f"{what} must be an array of numbers, with rows of one length") from None
    rows = rows[:, 0] if rows.ndim == 3 and rows.shape[1] == 1 else rows
    if rows.ndim != 2 or not rows.size or columns not in (0, rows.shape[1]):
        raise SjfaError(f"{what} must have the shape (rows, {columns or 'columns'}), not {rows.shape}")
    if len(faulty := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise SjfaError(f"row {faulty[0]} of {what} has values that are NaN or infinite")
    return rows


def _checked_vectors(given: Any, columns: int = 0) -> np.ndarray:
    vectors = _checked_rows(given, "the vectors", columns)
    if len(faulty := np.flatnonzero(~vectors.any(axis=1))):
        raise SjfaError(f"row {faulty[0]} of the vectors is all zeros; compute it again, or leave it out")
    return vectors


def _checked_features(recordings: Iterable[np.ndarray], columns: int = 0) -> list[np.ndarray]:
    """One array (frames, D) is one recording."""
    given = [recordings] if isinstance(recordings, np.ndarray) and recordings.ndim == 2 else list(recordings)
    if not given:
        raise SjfaError("expected the features of at least one recording")
    columns = columns or _checked_rows(given[0], "recording 0").shape[1]
    return [_checked_rows(frames, f"recording {row}", columns) for row, frames in enumerate(given)]


def _checked_statistics(given: Any) -> RecordingStatistics:
    if not isinstance(given, RecordingStatistics) or not len(given):
        raise SjfaError("expected the statistics of some recordings, as UBM.transform gives them")
    return given
