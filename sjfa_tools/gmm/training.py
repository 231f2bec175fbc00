"""UBM training: grow a mixture by splitting on a sample of the frames, then run EM over all of them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, fields

import numpy as np

from sjfa_tools.checkpoints import NO_CHECKPOINTS, Checkpoints
from sjfa_tools.errors import SjfaError, some
from sjfa_tools.gmm.alignment import Aligner, AlignmentSettings
from sjfa_tools.gmm.mixture import Gmm
from sjfa_tools.parallel import blocks, process_map
from sjfa_tools.progress import log
from sjfa_tools.settings import setting

_SAMPLE_FRAMES_PER_GAUSSIAN = 256
_PIECE_FRAMES = 1 << 14  # frames in one piece of parallel work
_SAMPLED_AT_ONCE = 64  # recordings
_MIN_SAMPLED_FRAMES, _MIN_SAMPLED_RECORDINGS = 10_000_000, 1000  # of a larger corpus, only so much is read
_SPLIT_STEP = 0.7  # deviations by which each half of a split Gaussian moves, in its widest column
_SPLIT_JITTER = 0.01  # and at random, in every column
_EMPTY = 2.0  # a Gaussian with fewer frames has no variance to estimate
_SMALLEST_VARIANCE = 1e-6  # stands in for the variance of a constant column


@dataclass(frozen=True, kw_only=True)
class UbmSettings(AlignmentSettings):
    gaussians: int = setting(512, "Number of Gaussians in the mixture.", low=1, high=16384)
    iterations: int = setting(
        3, "Number of EM iterations over all frames, once the mixture has its full size.", high=1000
    )
    split_iterations: int = setting(
        8, "Number of EM iterations over a sample of the frames after each split.", low=1, high=1000
    )
    variance_floor: float = setting(
        0.01, "Minimum variance, as a fraction of that feature's overall variance.", low=1e-4, high=1
    )
    seed: int = setting(0, "Random seed for sampling the frames and splitting the Gaussians.")


@dataclass(frozen=True)
class Frames:
    """Recordings that are read when needed: their lengths, and a function from an index to frames (T, D)."""

    lengths: Sequence[int]
    read: Callable[[int], np.ndarray]

    @classmethod
    def of(cls, frames: np.ndarray) -> Frames:
        """Frames (T, D) that are already in memory."""
        pieces = [frames[block] for block in blocks(len(frames), _PIECE_FRAMES)]
        return cls([len(piece) for piece in pieces], pieces.__getitem__)

    def pieces(self) -> list[np.ndarray]:
        """Indices of the recordings, in runs of about equal work."""
        piece = (np.cumsum(self.lengths) - self.lengths) // _PIECE_FRAMES
        return np.split(np.arange(len(piece)), np.flatnonzero(np.diff(piece)) + 1)

    def sample(self, size: int, random: np.random.Generator) -> np.ndarray:
        """At most `size` frames, spread evenly over the recordings, or over some of a great many. In random order."""
        every = min(sum(self.lengths) // _MIN_SAMPLED_FRAMES, len(self.lengths) // _MIN_SAMPLED_RECORDINGS)
        if every > 1:
            return Frames(self.lengths[::every], lambda index: self.read(index * every)).sample(size, random)
        ends = np.cumsum(self.lengths)
        size = min(size, ends[-1])
        picks = ((np.arange(size) + random.random()) * (ends[-1] / size)).astype(np.int64)
        by_recording = np.split(picks, np.searchsorted(picks, ends[:-1]))

        def pick(some: np.ndarray) -> np.ndarray:
            return np.concatenate([self.read(i)[by_recording[i] - ends[i] + self.lengths[i]] for i in some])

        used = np.flatnonzero([len(rows) for rows in by_recording])
        parts = process_map(pick, [used[block] for block in blocks(len(used), _SAMPLED_AT_ONCE)], "sampling")
        return np.concatenate(list(parts))[random.permutation(size)]


def train_ubm(
    frames: Frames, settings: UbmSettings, initial: Gmm | None = None, checkpoints: Checkpoints = NO_CHECKPOINTS
) -> Gmm:
    """Train a mixture from nothing, or go on from an initial one."""
    gaussians, count = len(initial.weights) if initial else settings.gaussians, sum(frames.lengths)
    if count < 2 * _EMPTY * gaussians:
        raise SjfaError(
            f"{gaussians} Gaussians need at least {2 * _EMPTY * gaussians:,.0f} frames, and there are {count:,}; "
            "add recordings or lower --gaussians"
        )

    def first(_: int) -> tuple[np.ndarray, ...]:
        random = np.random.default_rng(settings.seed)
        return astuple(_grown(frames.sample(_SAMPLE_FRAMES_PER_GAUSSIAN * gaussians, random), settings, random))

    def save(gmm: Gmm, iteration: int) -> None:
        checkpoints.save("UBM", asdict(gmm) | {"floor": floor, "iteration": np.array([iteration])})

    if state := checkpoints.load("UBM"):
        gmm = Gmm(*(np.array(state[part.name]) for part in fields(Gmm)))
        floor, done = np.array(state["floor"]), int(state["iteration"][0])
    else:
        gmm = initial or Gmm(*checkpoints.summed("the first mixture", first, [0]))  # one job's work
        floor, done = _variance_floor(gmm.merged()[1], settings), 0
        save(gmm, done)
    for iteration in range(done + 1, settings.iterations + 1):
        label, random = (
            f"iteration {iteration} of {settings.iterations}",
            np.random.default_rng([settings.seed, iteration]),
        )
        gmm, log_likelihood = em_step(gmm, frames, settings.beam, floor, random, label, checkpoints)
        save(gmm, iteration)
        log.info("%s: log-likelihood %.5f a frame", label, log_likelihood)
    # ALIZE stores inverse variances. These come back from it bit for bit, and so does the fingerprint.
    return Gmm(gmm.weights, gmm.means, 1 / (1 / gmm.variances))


def em_step(
    gmm: Gmm,
    frames: Frames,
    beam: float,
    floor: np.ndarray,
    random: np.random.Generator,
    label: str = "",
    checkpoints: Checkpoints = NO_CHECKPOINTS,
) -> tuple[Gmm, float]:
    """The next mixture, and the mean log-likelihood of a frame under the given one.

    An empty Gaussian is dropped, and the heaviest is split in its place.
    """
    aligner = Aligner(gmm, beam)

    def expect(piece: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        # Reading first leaves one long stretch without the interpreter lock, in which another thread can read.
        part = aligner.moments([frames.read(index) for index in piece], order=2)
        return part.counts.astype(np.float64), part.sums.astype(np.float64), part.log_likelihood

    counts, sums, log_likelihood = checkpoints.summed(label, expect, frames.pieces(), ahead=2)
    live = counts >= _EMPTY
    means, squares = np.hsplit(sums[live] / counts[live, None], 2)
    variances = np.maximum((squares - means**2) / aligner.scale.astype(np.float64) ** 2, floor)
    updated = Gmm(counts[live] / counts[live].sum(), means / aligner.scale + aligner.centre, variances)
    return _split(updated, len(gmm.weights), random), log_likelihood / sum(frames.lengths)


def _grown(sample: np.ndarray, settings: UbmSettings, random: np.random.Generator) -> Gmm:
    """Double one Gaussian until there are enough. Small mixtures see only part of the sample."""
    mean = sample.mean(axis=0, dtype=np.float64)
    centred = sample - mean.astype(np.float32)
    variance = np.einsum("td,td->d", centred, centred, dtype=np.float64) / len(sample)
    if not variance.any():
        raise SjfaError("all frames are the same; check the audio, and extract the features again")
    if constant := [str(column) for column in np.flatnonzero(variance == 0)]:
        log.warning("the features never vary in column %s, counting from 0; leave that out with --mask", some(constant))
    floor = _variance_floor(variance, settings)
    gmm = Gmm(np.ones(1), mean[None], np.maximum(variance, floor)[None])
    while len(gmm.weights) < settings.gaussians:
        size = min(2 * len(gmm.weights), settings.gaussians)
        gmm = _split(gmm, size, random)
        frames = Frames.of(sample[: max(_SAMPLE_FRAMES_PER_GAUSSIAN * size, 2 * _PIECE_FRAMES)])
        for iteration in range(1, settings.split_iterations + 1):
            gmm, log_likelihood = em_step(gmm, frames, settings.beam, floor, random)
            log.debug("%d Gaussians, iteration %d: log-likelihood %.5f a frame", size, iteration, log_likelihood)
        log.info("%d Gaussians: log-likelihood %.5f a frame of the sample", size, log_likelihood)
    return gmm


def _variance_floor(variance: np.ndarray, settings: UbmSettings) -> np.ndarray:
    return settings.variance_floor * np.where(variance > 0, variance, _SMALLEST_VARIANCE)


def _widest(gmm: Gmm) -> np.ndarray:
    """For each Gaussian, the column with the largest share of the mixture's variance; never a constant one."""
    variance = gmm.merged()[1]
    return np.argmax(gmm.variances / np.maximum(variance, 100 * _SMALLEST_VARIANCE), axis=1)


def _split(gmm: Gmm, size: int, random: np.random.Generator) -> Gmm:
    """Split the heaviest Gaussians until there are `size`, each where it is widest compared with the whole mixture."""
    while missing := size - len(gmm.weights):
        heaviest = np.argsort(-gmm.weights, kind="stable")[:missing]
        step = random.normal(0, _SPLIT_JITTER, (len(heaviest), gmm.shape[1]))
        step[np.arange(len(heaviest)), _widest(gmm)[heaviest]] = _SPLIT_STEP
        step *= gmm.deviations[heaviest]
        weights, means = gmm.weights.copy(), gmm.means.copy()
        weights[heaviest] /= 2
        means[heaviest] -= step
        gmm = Gmm(
            np.concatenate([weights, weights[heaviest]]),
            np.vstack([means, gmm.means[heaviest] + step]),
            np.vstack([gmm.variances, gmm.variances[heaviest]]),
        )
    return gmm
