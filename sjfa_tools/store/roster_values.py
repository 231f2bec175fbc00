"""What a roster holds about a speaker, and the bytes of each value."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import xxhash

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.rounding import Rounded
from sjfa_tools.scoring.verifier import BySubsystem, Voiceprint
from sjfa_tools.sound.quality import QUALITY_SIZE, unmeasured_quality

_MOST_EXACT_VALUES = 1 << 15  # of an enrolment; a larger one is rounded and deflated
_SEAL = 8  # bytes of checksum before each value
_SUMS = "enrolment", "learned", "pending"


@dataclass(frozen=True)
class RecordingInfo:
    """A recording that a speaker's model holds."""

    source: str  # its file's name
    fingerprint: str  # of its samples; for an excerpt, its first and last second follow, after spaces
    seconds: float  # of speech
    weight: float = 1.0
    learned: bool = False  # by progressive adaptation, and not enrolled

    def overlaps(self, other: RecordingInfo) -> bool:
        """Whether both are of the same samples, and not of separate stretches of them."""
        (ours, *our_span), (theirs, *their_span) = self.fingerprint.split(), other.fingerprint.split()
        if ours != theirs or not (our_span and their_span):
            return ours == theirs
        return float(our_span[0]) < float(their_span[1]) and float(their_span[0]) < float(our_span[1])


class Lesson(NamedTuple):
    """A test that a speaker accepted: all that is needed to give it another weight."""

    evidence: BySubsystem
    quality: np.ndarray
    llr: float  # against the enrolment

    def times(self, weight: float) -> BySubsystem:
        return [own.weighted(np.array([weight])) for own in self.evidence]


class Tally(NamedTuple):
    """How common targets have been, and hashes of the latest trials, so that one that is repeated counts once."""

    sums: np.ndarray
    latest: list[int]


@dataclass(frozen=True)
class Speaker:
    recordings: list[RecordingInfo]
    voiceprint: Voiceprint = field(default_factory=Voiceprint, repr=False)

    @property
    def learned_share(self) -> float:
        """Of the weight of all its recordings."""
        weights = [info.weight for info in self.recordings]
        return sum(info.weight for info in self.recordings if info.learned) / sum(weights)


def sealed(name: str, value: bytes) -> bytes:
    """With a checksum that also covers the speaker's name."""
    return _seal(name, value) + value


def unsealed(name: object, value: object) -> bytes | None:
    """The contents of a sealed value, or None if it is damaged."""
    if not (isinstance(name, str) and isinstance(value, bytes)):
        return None
    contents = value[_SEAL:]
    return contents if value.startswith(_seal(name, contents)) else None


def _seal(name: str, value: bytes) -> bytes:
    return xxhash.xxh3_64_digest(value, xxhash.xxh3_64_intdigest(name.encode()))


def infos_bytes(infos: Sequence[RecordingInfo]) -> bytes:
    return json.dumps(list(map(asdict, infos))).encode()


def infos_from(value: bytes) -> list[RecordingInfo]:
    return [RecordingInfo(**fields) for fields in json.loads(value)]


def voiceprint_bytes(voiceprint: Voiceprint) -> bytes:
    arrays = {"waiting": np.array([voiceprint.pending_weight]), "quality": voiceprint.quality}
    for prefix in _SUMS:
        arrays |= _arrays(getattr(voiceprint, prefix), prefix)
    if sum(own.f.size for own in voiceprint.enrolment) > _MOST_EXACT_VALUES:
        for part, (_, f) in enumerate(voiceprint.enrolment):
            rounded = Rounded.of(f, np.float16)
            arrays[f"enrolment/{part}/f"] = np.frombuffer(zlib.compress(rounded.codes.tobytes()), np.uint8)
            arrays[f"steps/enrolment/{part}"] = rounded.steps
    return safetensors.numpy.save(arrays)


def voiceprint_from(value: bytes, infos: Sequence[RecordingInfo]) -> Voiceprint:
    arrays = safetensors.numpy.load(value)
    if len(quality := arrays.get("quality", np.zeros(2))) < QUALITY_SIZE:  # formats 1 and 2
        seconds = [info.seconds for info in infos if not info.learned]
        quality = unmeasured_quality(sum(seconds), quality[1], len(seconds))
    enrolment, learned, pending = (_statistics(arrays, prefix) for prefix in _SUMS)
    return Voiceprint(enrolment, learned, pending, arrays.get("waiting", np.zeros(1)).item(), quality)


def lesson_bytes(lesson: Lesson | None) -> bytes:
    if not lesson:
        return safetensors.numpy.save({})
    arrays = {"quality": lesson.quality, "llr": np.array([lesson.llr])}
    return safetensors.numpy.save(arrays | _arrays(lesson.evidence, "evidence"))


def lesson_from(value: bytes) -> Lesson | None:
    if "llr" not in (arrays := safetensors.numpy.load(value)):
        return None
    return Lesson(_statistics(arrays, "evidence"), arrays["quality"], arrays["llr"].item())


def taught_from(value: bytes, weight: float) -> BySubsystem:
    """A lesson's evidence times its weight. Format 3 stored that product."""
    lesson = lesson_from(value)
    return lesson.times(weight) if lesson else _statistics(safetensors.numpy.load(value), "taught")


def tally_bytes(tally: Tally) -> bytes:
    return safetensors.numpy.save({"sums": tally.sums, "latest": np.array(tally.latest, np.int64)})


def tally_from(value: bytes) -> Tally:
    arrays = safetensors.numpy.load(value)
    return Tally(arrays["sums"], arrays["latest"].tolist())


def _arrays(sums: BySubsystem, prefix: str) -> Arrays:
    return {f"{prefix}/{part}/{key}": array for part, own in enumerate(sums) for key, array in own._asdict().items()}


def _statistics(arrays: Arrays, prefix: str) -> BySubsystem:
    def sums(part: int) -> np.ndarray:
        f, steps = arrays[f"{prefix}/{part}/f"], arrays.get(f"steps/{prefix}/{part}")
        if steps is None:
            return f
        return Rounded(np.frombuffer(zlib.decompress(f.data), np.int8).reshape(*steps.shape, -1), steps)[:]

    count = sum(key.startswith(prefix) for key in arrays) // 2
    return [Statistics(arrays[f"{prefix}/{part}/n"], sums(part)) for part in range(count)]
