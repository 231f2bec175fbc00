"""What joins a verifier to its callers' audio and to rosters."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sjfa_tools.api.answers import Verdict
from sjfa_tools.api.audio import Audio, as_excerpt, name_of, samples_of
from sjfa_tools.api.learning import learn
from sjfa_tools.diarisation.segmentation import Segmenter
from sjfa_tools.diarisation.several import EncodedVoice, encode_voices
from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.audio.sound import require_labels_fit
from sjfa_tools.formats.names import as_text
from sjfa_tools.frontend.samples import as_floats
from sjfa_tools.parallel import blocks
from sjfa_tools.progress import log
from sjfa_tools.scoring.sketches import rough_llrs, sketch
from sjfa_tools.scoring.verifier import Encoding, Evidence, TrialSide
from sjfa_tools.sound.landmarks import Landmarks, shared_stretches
from sjfa_tools.sound.selection import Selection, is_largely_shared, spans_to_cut
from sjfa_tools.sound.signal import Signal
from sjfa_tools.store.kept_systems import find_system
from sjfa_tools.store.names import PRETRAINED
from sjfa_tools.store.networks import read_segmenter
from sjfa_tools.store.pretrained import Pretrained, open_system
from sjfa_tools.store.record import Record
from sjfa_tools.store.roster import RosterFile, opened_roster
from sjfa_tools.store.roster_values import Lesson, RecordingInfo, Speaker
from sjfa_tools.store.system import SystemFile

_ROUGH_MARGIN = 3.0  # a sketch is scored in one direction, which moves a log-likelihood ratio by less than this
_HASHED_SAMPLES = 1 << 20  # at once
_MAX_SPARE = 20  # further speakers that get an exact score because they are within that margin


class OpenedRecording(NamedTuple):
    name: str
    fingerprint: str  # as RecordingInfo has it
    selection: Selection
    is_excerpt: bool

    def without_sound_of(self, peaks: Iterable[np.ndarray]) -> OpenedRecording:
        return self._replace(selection=self.selection.without_sound_of(map(Landmarks.of, peaks)))

    def info(self, seconds: float = 0.0) -> RecordingInfo:
        return RecordingInfo(as_text(Path(self.name).name), self.fingerprint, seconds)


class EncodedRecording(NamedTuple):
    opened: OpenedRecording
    voices: Sequence[EncodedVoice]  # at least one

    @property
    def encoding(self) -> Encoding:
        """The encoding of the recording's first voice."""
        return self.voices[0].encoding

    @property
    def info(self) -> RecordingInfo:
        return self.opened.info(sum(voice.encoding.seconds for voice in self.voices))


class Engine:
    def __init__(self, path: Path) -> None:
        self.file = open_system(path)
        self.verifier, self.is_pretrained = self.file.verifier(), isinstance(self.file, Pretrained)

    @cached_property
    def segmenter(self) -> Segmenter | None:
        """Return the segmentation network. A system file has none, so that it needs no download."""
        return read_segmenter() if self.is_pretrained else None

    def open(self, audio: Audio) -> OpenedRecording:
        name, regions = name_of(audio), as_excerpt(audio).regions
        with located(name):
            signal = Signal(*samples_of(audio, self.verifier.rate, as_stored=True))
            self.verifier.require_rate(signal.rate)
            fingerprint = _fingerprint(signal.samples)
            if regions is not None:
                require_labels_fit(regions, signal.seconds)
                times = [time for region in regions for time in region] or [0]
                fingerprint += f" {min(times):.3f} {max(times):.3f}"
            return OpenedRecording(name, fingerprint, Selection.of(signal, regions), regions is not None)

    def encode(self, opened: OpenedRecording, counts_voices: bool) -> EncodedRecording:
        """Regions choose a speaker, so they are taken to hold one voice."""
        with located(opened.name):
            return EncodedRecording(
                opened, encode_voices(self.verifier, opened.selection, counts_voices and not opened.is_excerpt)
            )

    def with_recording(self, speaker: Speaker, recording: EncodedRecording) -> Speaker:
        return Speaker(
            [*speaker.recordings, recording.info], self.verifier.enrol(speaker.voiceprint, recording.encoding)
        )

    def learn(
        self, roster: RosterFile, name: str, speaker: Speaker, recording: EncodedRecording, verdict: Verdict
    ) -> float:
        """Return the weight that the recording gets, which is 0 unless both the model and its enrolment accept it."""
        verifier, encoding, info = self.verifier, recording.encoding, recording.info
        initial = verifier.speaker(replace(speaker.voiceprint, learned=()))
        llr, for_weights = verifier.weighing_llrs(initial, verifier.test(encoding))
        lesson = Lesson(verifier.evidence_of(encoding), encoding.quality, for_weights)
        accepts = verdict.decision == "same" and llr >= verdict.threshold
        if not (taught := learn(verifier, roster, name, speaker, info, lesson, accepts)):
            return 0.0
        self.put(roster, name, taught)
        roster.put_trace(name, info.fingerprint, recording.opened.selection.peaks, lesson)
        return taught.recordings[-1].weight

    def holds_much_of(self, roster: RosterFile, name: str, recording: OpenedRecording) -> bool:
        """Whether the recording shares so much sound with a speaker's enrolment that a comparison would be unfair."""
        peaks, theirs = roster.peaks(name), Landmarks.of(recording.selection.peaks)
        enrolled = [
            peaks[info.fingerprint] for info in roster.infos(name) if not info.learned and info.fingerprint in peaks
        ]
        return is_largely_shared(
            (own, spans_to_cut(shared_stretches(Landmarks.of(own), theirs)[0])) for own in enrolled
        )

    def compare(self, speaker: Speaker, tests: Sequence[TrialSide]) -> list[Evidence]:
        known = self.verifier.speaker(speaker.voiceprint, share := speaker.learned_share)
        return [self.verifier.compare(known, test, share) for test in tests]

    def put(self, roster: RosterFile, name: str, speaker: Speaker) -> None:
        self.bring_up_to_date(roster)
        roster.put(name, speaker, self._sketch(speaker))

    def bring_up_to_date(self, roster: RosterFile) -> None:
        """Give a roster this system's record, and its sketches if they differ."""
        if roster.record.lineage != (record := self._roster_record()).lineage:
            for name in () if self._has_our_sketches(roster) else roster.recordings():
                roster.put(name, speaker := roster.speaker(name), self._sketch(speaker))
            roster.set_record(record)

    def search(self, roster: RosterFile, recording: Encoding, top: int) -> tuple[dict[str, Evidence], np.ndarray]:
        """The evidence for the `top` likeliest speakers, and the rough fitted ratios of all. The best come first."""
        verifier, test, names, rough = self.verifier, self.verifier.test(recording), list[str](), []
        for some, sketches in self._sketches(roster):
            names += some
            sketches = sketches or b"".join(self._sketch(roster.speaker(name)) for name in some)
            rough.append(rough_llrs(verifier, sketches, test))
        llrs, top = np.concatenate(rough), min(max(top, 1), len(names))
        likeliest = np.flatnonzero(llrs >= np.sort(llrs)[-min(top + _MAX_SPARE, len(llrs))])
        likeliest = likeliest[np.argsort(-llrs[likeliest], stable=True)[: top + _MAX_SPARE]]
        likeliest = likeliest[llrs[likeliest] >= llrs[likeliest[top - 1]] - _ROUGH_MARGIN]
        exact = {names[row]: self.compare(roster.speaker(names[row]), [test])[0] for row in likeliest}
        llrs[likeliest] = [evidence.fitted for evidence in exact.values()]
        return dict(sorted(exact.items(), key=lambda pair: -pair[1].fitted)[:top]), np.sort(llrs)[::-1]

    def _sketches(self, roster: RosterFile) -> Iterator[tuple[Sequence[str], bytes]]:
        """Yield the sketches of all speakers in batches. An empty sketch has not been computed yet."""
        if self._has_our_sketches(roster):
            return roster.sketches()
        remedy = "enrolling anyone with this system, even a second time, brings it up to date"
        cause = "was last changed by a system with other cohorts or another calibration, so this is slow"
        log.warning("%s: %s; %s", roster.path, cause, remedy)
        return (([name], b"") for name in roster.recordings())

    @contextmanager
    def roster(self, path: Path, writing: bool = False, making: bool = False) -> Iterator[RosterFile]:
        """Open a transaction on a roster that suits this system. With `making`, create the roster if it is missing."""
        with opened_roster(path, writing, self._roster_record() if making else None) as roster:
            self._require_fit(roster)
            yield roster

    def _sketch(self, speaker: Speaker) -> bytes:
        return sketch(self.verifier, self.verifier.speaker(speaker.voiceprint, speaker.learned_share))

    def _roster_record(self) -> Record:
        file = self.file
        ours = {"fingerprint": file.record.checksum, "encoders": file.encoder_fingerprint}
        return Record("roster", {}, {"system": ours | {"cohorts": file.cohort_fingerprint}}, "", command="sjfa enrol")

    def _has_our_sketches(self, roster: RosterFile) -> bool:
        theirs = roster.record.lineage["system"]
        return theirs.get("cohorts", theirs["fingerprint"]) == self.file.cohort_fingerprint

    def _require_fit(self, roster: RosterFile) -> None:
        """A roster of format 1 names only its system, so that file must tell its encoders."""
        theirs, file = roster.record.lineage["system"], self.file
        fingerprint = theirs["fingerprint"]
        if (
            fingerprint in (file.record.checksum, *file.record.details.get("ancestors", []))
            or theirs.get("encoders") == file.encoder_fingerprint
        ):
            return
        if fingerprint.startswith(PRETRAINED):
            remedy = f"use {PRETRAINED}, or enrol anew in another roster"
        elif not (found := find_system(fingerprint, [file.path, roster.path])):
            remedy = (
                "use that one, or enrol anew in another roster. If export-system replaced that system, its file name "
                f"now ends in -{fingerprint}"
            )
        elif "encoders" in theirs or SystemFile(found).encoder_fingerprint != file.encoder_fingerprint:
            remedy = f"use {found}, or enrol anew in another roster"
        else:
            return
        sides = f"\n  {roster.path}: system {fingerprint}\n  {file.path}: system {file.record.checksum}"
        raise FileError(roster.path, f"belongs to another system; {remedy}{sides}")


def _fingerprint(samples: np.ndarray) -> str:
    """Hash the samples as float32, so that the result does not depend on how they are stored."""
    hashed = xxhash.xxh3_64()
    for block in blocks(len(samples), _HASHED_SAMPLES):
        hashed.update(as_floats(samples[block]).data)
    return hashed.hexdigest()
