"""What joins a verifier to its callers' audio and to rosters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sjfa_tools.api.audio import Audio, as_excerpt, name_of, samples_of
from sjfa_tools.diarisation.audio import Signal
from sjfa_tools.diarisation.segmentation import Segmenter
from sjfa_tools.diarisation.several import EncodedVoice, several_voices
from sjfa_tools.errors import FileError, located
from sjfa_tools.formats.audio.sound import require_labels_fit
from sjfa_tools.formats.names import as_text
from sjfa_tools.frontend.samples import as_floats
from sjfa_tools.parallel import blocks
from sjfa_tools.progress import log
from sjfa_tools.scoring.sketches import rough_llrs, sketch
from sjfa_tools.scoring.verifier import Encoding, TrialSide
from sjfa_tools.store.kept_systems import find_system
from sjfa_tools.store.names import PRETRAINED
from sjfa_tools.store.networks import read_segmenter
from sjfa_tools.store.pretrained import Pretrained, open_system
from sjfa_tools.store.record import Record
from sjfa_tools.store.roster import RecordingInfo, RosterFile, Speaker, opened_roster
from sjfa_tools.store.system import SystemFile

_ROUGH_MARGIN = 0.5  # a sketch's log-likelihood ratio is off by far less than this
_HASHED_SAMPLES = 1 << 20  # at once
_MAX_SPARE = 10  # further speakers that get an exact score because they are within that margin


class EncodedRecording(NamedTuple):
    info: RecordingInfo
    encoding: Encoding
    fault: str  # why it is useless, with its name
    voices: Sequence[EncodedVoice] = ()  # if it has several

    def by_voice(self) -> list[EncodedVoice]:
        return list(self.voices) or [EncodedVoice(self.encoding, ())]


class Engine:
    def __init__(self, path: Path) -> None:
        self.file = open_system(path)
        self.verifier = self.file.verifier()

    @cached_property
    def segmenter(self) -> Segmenter | None:
        """A system's file needs no download, so it has none."""
        return read_segmenter() if isinstance(self.file, Pretrained) else None

    def encode(self, audio: Audio, counts_voices: bool) -> EncodedRecording:
        """Regions choose a speaker, so they are taken to hold one voice."""
        name, regions = name_of(audio), as_excerpt(audio).regions
        with located(name):
            samples, rate = samples_of(audio, self.verifier.rate, as_stored=True)
            fingerprint = _fingerprint(samples)
            if regions is not None:
                require_labels_fit(regions, len(samples) / rate)
                times = [time for region in regions for time in region] or [0]
                fingerprint += f" {min(times):.3f} {max(times):.3f}"
                samples = Signal(samples, rate).only(regions)
            encoding = self.verifier.encode(samples, rate)
            voices = several_voices(self.verifier, samples, rate, encoding) if counts_voices and regions is None else []
        info = RecordingInfo(as_text(Path(name).name), fingerprint, encoding.seconds)
        fault = f"{name} {encoding.fault}" if encoding.fault and not voices else ""
        return EncodedRecording(info, encoding, fault, voices)

    def with_recording(self, speaker: Speaker, recording: EncodedRecording, learn: bool = False) -> Speaker:
        """The speaker enrolled on one more recording, or having learned from it."""
        if not learn:
            return Speaker(
                [*speaker.recordings, recording.info], self.verifier.enrol(speaker.voiceprint, recording.encoding)
            )
        voiceprint, weight = self.verifier.learn(speaker.voiceprint, recording.encoding)
        return Speaker([*speaker.recordings, replace(recording.info, weight=weight, learned=True)], voiceprint)

    def model(self, speaker: Speaker) -> TrialSide:
        return self.verifier.model(speaker.voiceprint, speaker.learned_share)

    def put(self, roster: RosterFile, name: str, speaker: Speaker) -> None:
        self.bring_up_to_date(roster)
        roster.put(name, speaker, self._sketch(speaker))

    def bring_up_to_date(self, roster: RosterFile) -> None:
        """Give a roster this system's record, and its sketches if they differ."""
        if roster.record.lineage != (record := self._roster_record()).lineage:
            for name in () if self._has_our_sketches(roster) else roster.recordings():
                roster.put(name, speaker := roster.speaker(name), self._sketch(speaker))
            roster.set_record(record)

    def search(self, roster: RosterFile, recording: Encoding, top: int) -> tuple[dict[str, float], np.ndarray]:
        """The exact ratios of the `top` likeliest speakers, and the rough ones of all. The best come first in both."""
        verifier, test, names, rough = self.verifier, self.verifier.test(recording), list[str](), []
        for some in self._sketches(roster):
            names += some
            rough.append(rough_llrs(verifier, b"".join(some.values()), test))
        llrs, top = np.concatenate(rough), min(max(top, 1), len(names))
        likeliest = np.argsort(-llrs, kind="stable")[: top + _MAX_SPARE]
        likeliest = likeliest[llrs[likeliest] >= llrs[likeliest[top - 1]] - _ROUGH_MARGIN]
        for row in likeliest:
            llrs[row] = verifier.llr(self.model(roster.speaker(names[row])), test)
        ranked = sorted(likeliest, key=lambda row: -llrs[row])[:top]
        return {names[row]: float(llrs[row]) for row in ranked}, np.sort(llrs)[::-1]

    def _sketches(self, roster: RosterFile) -> Iterator[dict[str, bytes] | dict[str, memoryview]]:
        """Those of all speakers, a few at a time."""
        if self._has_our_sketches(roster):
            return roster.sketches()
        remedy = "any enrolment with this system, even a repeated one, brings it up to date"
        log.warning("%s: was last changed by a system with other cohorts, so this is slow; %s", roster.path, remedy)
        return ({name: self._sketch(roster.speaker(name))} for name in roster.recordings())

    @contextmanager
    def roster(self, path: Path, writing: bool = False, making: bool = False) -> Iterator[RosterFile]:
        """One transaction on a roster whose voiceprints suit this system, and that `making` allows to be new."""
        with opened_roster(path, writing, self._roster_record() if making else None) as roster:
            self._require_fit(roster)
            yield roster

    def _sketch(self, speaker: Speaker) -> bytes:
        return sketch(self.verifier, self.model(speaker))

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
        if fingerprint == file.record.checksum or theirs.get("encoders") == file.encoder_fingerprint:
            return
        if fingerprint.startswith(PRETRAINED):
            remedy = f"use {PRETRAINED}, or enrol anew"
        elif not (found := find_system(fingerprint, [file.path, roster.path])):
            remedy = f"use that one, or enrol anew. If export-system replaced it, its name now ends in -{fingerprint}"
        elif "encoders" in theirs or SystemFile(found).encoder_fingerprint != file.encoder_fingerprint:
            remedy = f"use {found}, or enrol anew"
        else:
            return
        sides = f"\n  {roster.path}: system {fingerprint}\n  {file.path}: system {file.record.checksum}"
        raise FileError(roster.path, f"belongs to another system; {remedy}{sides}")


def _fingerprint(samples: np.ndarray) -> str:
    """Of their values as float32, however they are stored."""
    hashed = xxhash.xxh3_64()
    for block in blocks(len(samples), _HASHED_SAMPLES):
        hashed.update(as_floats(samples[block]).data)
    return hashed.hexdigest()
