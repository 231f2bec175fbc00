"""A system's subsystems working together: audio to statistics, statistics to speakers, and both to a fused ratio."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sjfa_tools.api.audio import Audio, as_excerpt, name_of, samples_of
from sjfa_tools.errors import NoSpeech, SjfaError, located
from sjfa_tools.formats.audio.sound import require_labels_fit
from sjfa_tools.formats.names import as_text
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.gmm.alignment import Aligner
from sjfa_tools.gmm.mixture import Statistics
from sjfa_tools.scoring.progressive import LearningSettings, posterior
from sjfa_tools.scoring.subsystem import Side, Subsystem
from sjfa_tools.store.calibration import read_calibration
from sjfa_tools.store.features.front_end import front_end_settings
from sjfa_tools.store.roster import RecordingInfo, Speaker
from sjfa_tools.store.system import read_subsystems
from sjfa_tools.store.tensors import TensorFile


class Heard(NamedTuple):
    """A recording, with its statistics in each subsystem; or with none, and the `fault` that makes it useless."""

    held: RecordingInfo
    statistics: list[Statistics]
    fault: str = ""


class Engine:
    def __init__(self, file: TensorFile) -> None:
        entries = file.record.details["subsystems"]
        self._subsystems, self.calibration = read_subsystems(file), read_calibration(file)
        self._learning = LearningSettings.from_table(file.record.settings)
        self._front_ends = [front_end_settings(entry["front end"]) for entry in entries]
        self._aligners = [
            Aligner(part.jfa.ubm, entry["alignment"]["beam"])
            for part, entry in zip(self._subsystems, entries, strict=True)
        ]
        parts = zip(self._subsystems, self._front_ends, strict=True)
        self.usual_seconds = min(part.familiar.frames * settings.shift_ms / 1000 for part, settings in parts)
        self._least_rate = 2 * max(settings.band(settings.sample_rate)[1] for settings in self._front_ends)
        self._highest_rate = max(settings.sample_rate for settings in self._front_ends)

    def hear(self, audio: Audio) -> Heard:
        """The seconds of speech are those of the front end that keeps the least."""
        name, regions = name_of(audio), as_excerpt(audio).regions
        with located(name):
            samples, rate = samples_of(audio, self._highest_rate)
            if rate < self._least_rate:
                raise SjfaError(f"is sampled at {rate} Hz, and this system needs at least {self._least_rate:g} Hz")
            fingerprint = xxhash.xxh3_64_hexdigest(samples.data)
            if regions is not None:
                require_labels_fit(regions, len(samples) / rate)
                times = [time for region in regions for time in region] or [0]
                fingerprint += f" {min(times):.3f} {max(times):.3f}"
            held = RecordingInfo(as_text(Path(name).name), fingerprint, 0.0)
            try:
                features = [extract_features(samples, rate, settings, regions) for settings in self._front_ends]
            except NoSpeech:
                return Heard(held, [], f"{name} has no speech")
            statistics = [aligner.statistics(own)[0] for aligner, own in zip(self._aligners, features, strict=True)]
        pairs = zip(self._subsystems, statistics, strict=True)
        if not all(part.familiar.accepts(part.jfa.ubm, own.n).item() for part, own in pairs):
            return Heard(held, [], f"{name} does not sound like the speech that the system was trained on")
        seconds = min(len(own) * kind.shift_ms / 1000 for own, kind in zip(features, self._front_ends, strict=True))
        return Heard(replace(held, seconds=seconds), statistics)

    def with_recording(self, speaker: Speaker, heard: Heard) -> Speaker:
        """The speaker with more evidence, weighted and filed as `heard.held` says."""
        earlier = speaker.learned if heard.held.learned else speaker.enrolment
        evidence = (part.jfa.evidence(own) for part, own in zip(self._subsystems, heard.statistics, strict=True))
        sums = [own.weighted(np.array([heard.held.weight])) for own in evidence]
        if earlier:
            sums = [Statistics(old.n + new.n, old.f + new.f) for old, new in zip(earlier, sums, strict=True)]
        both = (speaker.enrolment, sums) if heard.held.learned else (sums, speaker.learned)
        return Speaker([*speaker.recordings, heard.held], *both)

    def having_learned(self, speaker: Speaker, heard: Heard) -> Speaker:
        """Progressive adaptation. The weight comes from the enrolment alone, so that one error does not breed more."""
        llr = self.llr(self.models(replace(speaker, learned=[])), self.tests(heard))
        held = replace(heard.held, weight=float(posterior(llr, self._learning.prior)), learned=True)
        return self.with_recording(speaker, heard._replace(held=held))

    def tests(self, heard: Heard) -> list[Side]:
        return [part.test(own) for part, own in zip(self._subsystems, heard.statistics, strict=True)]

    def models(self, speaker: Speaker) -> list[Side]:
        if not speaker.learned:
            return [part.model(sums) for part, sums in zip(self._subsystems, speaker.enrolment, strict=True)]
        weights, learned = zip(*((held.weight, held.learned) for held in speaker.recordings), strict=True)
        share = float(np.average(learned, weights=weights))
        parts = zip(self._subsystems, speaker.enrolment, speaker.learned, strict=True)
        return [part.adapted(enrolment, tests, share, self._learning.shift) for part, enrolment, tests in parts]

    def llr(self, models: Sequence[Side], tests: Sequence[Side]) -> float:
        return self.calibration(np.array([[Subsystem.score(*pair)] for pair in zip(models, tests, strict=True)])).item()
