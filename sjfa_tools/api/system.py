"""What a system does."""

import dataclasses
import math
import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from sjfa_tools.api.answers import DecisionSettings, Identification, Verdict
from sjfa_tools.api.audio import Audio, as_excerpt, name_of, recordings_in, samples_of
from sjfa_tools.api.diarising import choice_needed, diarisation_notes, labelled_voices, voice_notes
from sjfa_tools.api.engine import EncodedRecording, Engine
from sjfa_tools.api.roster import Roster, speaker_name
from sjfa_tools.diarisation.audio import Signal
from sjfa_tools.diarisation.diariser import Voice, find_voices, is_familiar
from sjfa_tools.diarisation.several import EncodedVoice, allowing_for_voices
from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.parallel import ordered_map, process_map
from sjfa_tools.store.names import PRETRAINED
from sjfa_tools.store.roster import RecordingInfo, RosterFile, Speaker

_NAMING_SECONDS = 60
_NOBODY = Speaker([])


class System:
    """A file from `sjfa export-system`, or the word 'pretrained', loaded. Several threads may use it at once."""

    def __init__(self, path: str | os.PathLike[str] = PRETRAINED, settings: DecisionSettings | None = None) -> None:
        self._engine, self.settings = Engine(Path(path)), settings or DecisionSettings()
        self._verifier = self._engine.verifier
        self.least_speech = self._verifier.least_speech(self.settings)

    @property
    def fingerprint(self) -> str:
        return self._engine.file.record.checksum

    @property
    def rate(self) -> int:
        """The highest sample rate that it has a use for."""
        return self._verifier.rate

    def verify(self, known: Audio | Iterable[Audio], questioned: Audio) -> Verdict:
        """Whether the speaker of one or more known recordings is the speaker of the questioned one."""
        *encoded, test = ordered_map(self._encode, [*recordings_in(known), questioned])
        speaker = self._enrolled_on(_NOBODY, [each for each in encoded if not each.fault])
        return self._verdict(speaker, test, [each.fault for each in encoded if each.fault])

    def enrol(
        self, roster: Roster, name: str, audio: Audio | Iterable[Audio], *, add: bool = False, replace: bool = False
    ) -> list[RecordingInfo]:
        """Enrol a speaker, and return the recordings that their model now holds. None is counted twice.

        New recordings for a name that is taken need `add`, or `replace`, which also forgets what was learned.
        """
        if add and replace:
            raise SjfaError("choose one of --add and --replace")
        name, encoded = speaker_name(name), list(ordered_map(self._encode, recordings_in(audio)))
        if faults := [each.fault for each in encoded if each.fault]:
            raise SjfaError(f"{faults[0]}; leave it out")
        with self._engine.roster(roster.path, writing=True, making=not add) as file:
            earlier = file.speaker(name) if add or (name in file and not replace) else _NOBODY
            if (speaker := self._enrolled_on(earlier, encoded)) is earlier:
                self._engine.bring_up_to_date(file)
                return speaker.recordings
            if earlier.recordings and not add:
                raise SjfaError(f"{roster.path} has '{name}' already; use --add or --replace, or another name")
            if other := file.in_another_case(name):
                raise SjfaError(
                    f"{roster.path} has '{other}'; spell '{name}' alike, or choose a name that differs more"
                )
            self._require_speech(name, speaker)
            self._engine.put(file, name, speaker)
        return speaker.recordings

    def enrol_all(
        self, roster: Roster, source: str | os.PathLike[str], *, add: bool = False, replace: bool = False
    ) -> int:
        """Enrol everyone in a folder of speakers or a table, and count them. One who fails does not stop the others."""
        from sjfa_tools.corpora.folder import recordings_by_speaker

        speakers = recordings_by_speaker(Path(source))
        with self._engine.roster(roster.path, writing=True, making=True) as file:
            enrolled = {name for name in speakers if name in file}

        def failure(name: str) -> str:
            try:
                self.enrol(roster, name, speakers[name], add=add and name in enrolled, replace=replace)
            except SjfaError as error:
                return str(error)
            return ""

        if failures := list(filter(None, process_map(failure, list(speakers), "enrolling"))):
            summary = f"{len(failures):,} of {len(speakers):,} speakers were not enrolled; mend that, and run again"
            raise SjfaError("\n".join([*failures, summary]))
        return len(speakers)

    def verify_enrolled(self, roster: Roster, name: str, questioned: Audio, *, adapt: bool = False) -> Verdict:
        """Whether a recording is of an enrolled speaker. With `adapt`, they learn from a new one of one voice."""
        name, test = speaker_name(name), self._encode(questioned)
        with self._engine.roster(roster.path, writing=adapt) as file:
            speaker = file.speaker(name)
            if (info := _holding(speaker, test)) and info.learned:
                cause = f"'{name}' has learned from this recording, so it is no longer a test"
                raise FileError(name_of(questioned), f"{cause}; enrol with --replace to forget it")
            verdict = self._verdict(speaker, test, [])
            if not adapt or info or test.voices or verdict.llr is None:
                return verdict
            adapted = self._engine.with_recording(speaker, test, learn=True)
            if not (weight := adapted.recordings[-1].weight):
                return verdict
            self._engine.put(file, name, adapted)
        return dataclasses.replace(verdict, weight=weight)

    def identify(self, roster: Roster, audio: Audio, *, top: int = 3) -> Identification:
        """Which enrolled speaker a recording is of, if any, with the `top` likeliest."""
        test = self._encode(audio)
        with self._engine.roster(roster.path) as file:
            return self._identified(file, test, top)

    def diarise(self, audio: Audio, *, speakers: int | None = None, roster: Roster | None = None) -> Diarisation:
        """Who speaks when. `speakers` is how many there are. Those whom the `roster` identifies get their names."""
        if speakers is not None and not (isinstance(speakers, int | np.integer) and speakers > 0):
            raise SjfaError(f"speakers must be a whole number from 1 on, not {speakers!r}")
        if as_excerpt(audio).regions is not None:
            raise SjfaError("diarise takes a whole recording or a channel of one, and no regions")
        self.prepare_to_diarise(roster)
        with located(name_of(audio)) if not isinstance(audio, tuple) else nullcontext():
            signal = Signal(*samples_of(audio, self.rate, as_stored=True))
            voices, left_out = list[Voice](), list[Voice]()
            for voice in find_voices(signal, self._verifier, self._engine.segmenter, speakers):
                (voices if voice.is_speech and is_familiar(voice, signal, self._verifier) else left_out).append(voice)
        answers = []
        if roster:
            samples = ((signal.joined(voice.sample(_NAMING_SECONDS)), signal.rate) for voice in voices)
            tests = [self._engine.encode(own, counts_voices=False) for own in samples]
            with self._engine.roster(roster.path) as file:
                answers = [self._identified(file, test, 1) for test in tests]
        notes = diarisation_notes(left_out, len(voices), speakers)
        return dataclasses.replace(labelled_voices(voices, answers, signal.seconds), notes=notes)

    def prepare_to_diarise(self, roster: Roster | None = None) -> None:
        """Check the roster, and load any further network, so that neither fails in the midst of long work."""
        if roster:
            if not isinstance(roster, Roster):
                raise SjfaError("expected a Roster; give Roster(path)")
            with self._engine.roster(roster.path) as file:
                _require_speakers(file)
        _ = self._engine.segmenter

    def _encode(self, audio: Audio) -> EncodedRecording:
        return self._engine.encode(audio, self.settings.voices == "count")

    def _identified(self, file: RosterFile, test: EncodedRecording, top: int) -> Identification:
        _require_speakers(file)
        if not (voices := self._testable(test)):
            answer = Identification.of({}, np.zeros(len(file)), test.info.seconds, self.settings, self._obstacles(test))
            return dataclasses.replace(answer, voices=len(test.by_voice()))
        searches = [(*self._engine.search(file, voice.encoding, top), voice) for voice in voices]
        ranked, llrs, voice = max(searches, key=lambda search: search[1][0])  # that voice decides
        likeliest: dict[str, float] = {}
        for name, llr in sorted((pair for own, *_ in searches for pair in own.items()), key=lambda pair: -pair[1]):
            if len(likeliest) < len(ranked):
                likeliest.setdefault(name, llr)
        llrs = allowing_for_voices(llrs, len(test.by_voice()), len(voices))
        allowed = allowing_for_voices(np.array([*likeliest.values()]), len(test.by_voice()), len(voices))
        candidates = dict(zip(likeliest, allowed.tolist(), strict=True))
        notes = voice_notes(test, voice) + self._doubts(file.speaker(next(iter(likeliest))), test, max(allowed[0], 0))
        answer = Identification.of(candidates, llrs, voice.encoding.seconds, self.settings, notes)
        return dataclasses.replace(answer, voices=len(test.by_voice()), turns=voice.turns)

    def _verdict(self, speaker: Speaker, test: EncodedRecording, notes: list[str]) -> Verdict:
        known, obstacles, count = _seconds(speaker), self._obstacles(test), len(test.by_voice())
        if known < self.least_speech:
            obstacles.insert(0, f"the known speaker needs {self.least_speech:.1f} s of speech")
        if obstacles:
            verdict = Verdict.of(None, (known, test.info.seconds), self.settings, notes + obstacles)
            return dataclasses.replace(verdict, voices=count)
        model, voices = self._engine.model(speaker), self._testable(test)
        llrs = [self._verifier.llr(model, self._verifier.test(voice.encoding)) for voice in voices]
        llr, voice = allowing_for_voices(max(llrs), count, len(voices)).item(), voices[np.argmax(llrs)]
        notes = notes + voice_notes(test, voice) + self._doubts(speaker, test, llr)
        verdict = Verdict.of(llr, (known, voice.encoding.seconds), self.settings, notes)
        return dataclasses.replace(verdict, voices=count, turns=voice.turns)

    def _testable(self, test: EncodedRecording) -> list[EncodedVoice]:
        return [voice for voice in test.by_voice() if voice.encoding.seconds >= self.least_speech]

    def _obstacles(self, test: EncodedRecording) -> list[str]:
        """Why a questioned recording can get no score."""
        if self._testable(test):
            return []
        what = f"each of the {len(test.voices)} questioned voices" if test.voices else "the questioned recording"
        return [test.fault or f"{what} needs {self.least_speech:.1f} s of speech"]

    def _doubts(self, speaker: Speaker, test: EncodedRecording, llr: float) -> list[str]:
        if _holding(speaker, test):
            return ["the speaker's model holds this very recording, so the ratio says nothing of the voice"]
        kind, count = ("non-target", "nontargets") if llr > 0 else ("target", "targets")
        if abs(llr) > math.log(trials := self._engine.file.record.details[count]):
            shown = f"the calibration had {trials:,} {kind} trials"
            return [f"{shown}, so a log-likelihood ratio beyond {math.copysign(math.log(trials), llr):.1f} is a guess"]
        return []

    def _require_speech(self, name: str, speaker: Speaker) -> None:
        if (seconds := _seconds(speaker)) < self.least_speech:
            raise SjfaError(f"'{name}' has {seconds:.1f} s of speech, and needs {self.least_speech:.1f} s; add audio")

    def _enrolled_on(self, speaker: Speaker, recordings: Sequence[EncodedRecording]) -> Speaker:
        for encoded in recordings:
            if encoded.voices:
                raise FileError(encoded.info.source, choice_needed(encoded))
            if not (info := _holding(speaker, encoded)):
                speaker = self._engine.with_recording(speaker, encoded)
            elif info.learned:
                raise SjfaError(f"the speaker has learned from {info.source}; use --replace, with all their recordings")
            elif info.fingerprint != encoded.info.fingerprint:
                raise SjfaError(f"the speaker holds {info.source} with other labels; use --replace, or leave one out")
        return speaker


def _require_speakers(roster: RosterFile) -> None:
    if not len(roster):
        raise FileError(roster.path, "has no speakers; enrol some")


def _seconds(speaker: Speaker) -> float:
    return sum((info.seconds for info in speaker.recordings if not info.learned), 0.0)


def _holding(speaker: Speaker, encoded: EncodedRecording) -> RecordingInfo | None:
    return next((info for info in speaker.recordings if info.overlaps(encoded.info)), None)
