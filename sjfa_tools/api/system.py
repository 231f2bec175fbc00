"""What a system does."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from sjfa_tools.api.answers import DecisionSettings, Identification, Verdict
from sjfa_tools.api.audio import Audio, as_excerpt, name_of, recordings_in, samples_of
from sjfa_tools.api.diarising import diarisation_notes, labelled_voices
from sjfa_tools.api.engine import EncodedRecording, Engine, OpenedRecording
from sjfa_tools.api.guards import require_own_voice
from sjfa_tools.api.notes import choice_needed, doubts, fault_of, left_out, spoilt_enrolment, use_of, voice_notes
from sjfa_tools.api.roster import Roster, speaker_name
from sjfa_tools.diarisation.diariser import speaking_voices
from sjfa_tools.diarisation.several import EncodedVoice, allowing_for_voices
from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.errors import FileError, SjfaError, located
from sjfa_tools.parallel import ordered_map, process_map
from sjfa_tools.reports.page import prepare_page
from sjfa_tools.scoring.verifier import Evidence
from sjfa_tools.sound.landmarks import Landmarks, are_copies
from sjfa_tools.sound.signal import Signal
from sjfa_tools.store.llr_function import read_validation
from sjfa_tools.store.names import PRETRAINED
from sjfa_tools.store.roster import RosterFile
from sjfa_tools.store.roster_values import RecordingInfo, Speaker

_NAMING_SECONDS = 60
_CHECKED_CANDIDATES = 3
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
        """The highest sample rate that the system uses."""
        return self._verifier.rate

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest log-likelihood ratio that its calibration supports."""
        return self._verifier.llr_function.bounds

    def report(
        self,
        page: str | os.PathLike[str],
        verdict: Verdict,
        audio: Sequence[Audio],
        enrolled: Sequence[RecordingInfo] = (),
        command: str = "",
    ) -> None:
        """Write a verdict as an HTML page, given its `audio` in order, and any `enrolled` recordings of a roster."""
        from sjfa_tools.api.report import exhibits  # these two load matplotlib
        from sjfa_tools.reports.case import write_case

        if len(audio) != len(verdict.recordings):
            raise SjfaError(
                f"the verdict is on {len(verdict.recordings)} recordings; give those, the questioned one last"
            )
        prepare_page(path := Path(page))
        file, shown = self._engine.file, list(exhibits(verdict, audio, enrolled))
        write_case(
            path, vars(verdict), shown, file.path, file.record, self.bounds, read_validation(file.arrays()), command
        )

    def verify(self, known: Audio | Iterable[Audio], questioned: Audio) -> Verdict:
        """Whether the speaker of one or more known recordings is the speaker of the questioned one."""
        *opened, test = ordered_map(self._engine.open, [*recordings_in(known), questioned])
        sides = [each.without_sound_of([test.selection.peaks]) for each in opened]
        *encoded, last = ordered_map(
            self._encode, [*sides, test.without_sound_of(each.selection.peaks for each in opened)]
        )
        speaker = self._enrolled_on(_NOBODY, _without_copies([each for each in encoded if not each.encoding.fault], {}))
        return self._verdict(speaker, last, encoded)

    def enrol(
        self,
        roster: Roster,
        name: str,
        audio: Audio | Iterable[Audio],
        *,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
    ) -> list[RecordingInfo]:
        """Enrol a speaker, and return the recordings that their model now holds. None is counted twice.

        New recordings for a name that is taken need `add`, or `replace`, which also forgets what was learned. Without
        `force`, a voice is refused if it is clearly not that speaker's, or is enrolled under another name.
        """
        if add and replace:
            raise SjfaError("choose one of --add and --replace")
        name, opened = speaker_name(name), list(ordered_map(self._engine.open, recordings_in(audio)))
        encoded = list(ordered_map(self._encode, opened))
        if fault := next(filter(None, map(self._fault, encoded)), None):
            raise SjfaError(f"{fault}; or else leave it out" if ";" in fault else f"{fault}; leave it out")
        with self._engine.roster(roster.path, writing=True, making=not add) as file:
            earlier = file.speaker(name) if add or (name in file and not replace) else _NOBODY
            encoded = _without_copies(encoded, file.peaks(name) if earlier.recordings else {})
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
            new = [each for each in encoded if not _holding(earlier, each.info)]
            for each in () if force else new:
                require_own_voice(self._engine, file, name, earlier, each)
            self._engine.put(file, name, speaker)
            for each in new:
                file.put_trace(name, each.info.fingerprint, each.opened.selection.peaks)
        return speaker.recordings

    def enrol_all(
        self,
        roster: Roster,
        source: str | os.PathLike[str],
        *,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
    ) -> int:
        """Enrol every speaker in a folder or table, and return their number. A failure does not stop the others."""
        from sjfa_tools.corpora.folder import recordings_by_speaker

        speakers = recordings_by_speaker(Path(source))
        with self._engine.roster(roster.path, writing=True, making=True) as file:
            enrolled = {name for name in speakers if name in file}

        def failure(name: str) -> str:
            try:
                self.enrol(roster, name, speakers[name], add=add and name in enrolled, replace=replace, force=force)
            except SjfaError as error:
                return str(error)
            return ""

        if failures := list(filter(None, process_map(failure, list(speakers), "enrolling"))):
            summary = (
                f"{len(failures):,} of {len(speakers):,} speakers were not enrolled; correct the errors above, and "
                "run again"
            )
            raise SjfaError("\n".join([*failures, summary]))
        return len(speakers)

    def verify_enrolled(self, roster: Roster, name: str, questioned: Audio, *, adapt: bool = False) -> Verdict:
        """Decide whether a recording is of an enrolled speaker. With `adapt`, a match of one voice updates them."""
        name, opened = speaker_name(name), self._engine.open(questioned)
        with self._engine.roster(roster.path, writing=adapt) as file:
            speaker = file.speaker(name)
            if (info := _holding(speaker, opened.info())) and info.learned:
                cause = f"'{name}' has learned from this recording, so it is no longer a test of that speaker"
                raise FileError(name_of(questioned), f"{cause}; enrol with --replace to forget it")
            test = self._encode(opened.without_sound_of(file.peaks(name).values()))
            verdict = self._verdict(speaker, test, obstacles=self._spoilt(file, [name], opened))
            if not adapt or verdict.llr is None or verdict.voices > 1:
                return verdict
            return dataclasses.replace(verdict, weight=self._engine.learn(file, name, speaker, test, verdict))

    def identify(self, roster: Roster, audio: Audio, *, top: int = 3) -> Identification:
        """Which enrolled speaker a recording is of, if any, with the `top` likeliest."""
        opened = self._engine.open(audio)
        with self._engine.roster(roster.path) as file:
            while True:  # sound that it shares with a candidate is left out, which may bring up others
                answer = self._identified(file, self._encode(opened), max(top, _CHECKED_CANDIDATES))
                rest = opened.without_sound_of(
                    peaks for name in answer.candidates for peaks in file.peaks(name).values()
                )
                if answer.candidates and _holding(file.speaker(best := next(iter(answer.candidates))), opened.info()):
                    note = (
                        f"the model of '{best}' was made from this very recording, so the ratio says nothing of the "
                        "voice"
                    )
                    answer, rest = dataclasses.replace(answer, notes=(note, *answer.notes)), opened
                elif spoilt := self._spoilt(file, answer.candidates, opened):
                    return Identification.of({}, np.zeros(len(file)), answer.seconds, self.settings, spoilt)
                if np.array_equal(rest.selection.kept, opened.selection.kept):
                    return dataclasses.replace(answer, candidates=dict(list(answer.candidates.items())[: max(top, 1)]))
                opened = rest

    def diarise(self, audio: Audio, *, speakers: int | None = None, roster: Roster | None = None) -> Diarisation:
        """Who speaks when. `speakers` is how many there are. Those whom the `roster` identifies get their names."""
        if speakers is not None and not (isinstance(speakers, int | np.integer) and speakers > 0):
            raise SjfaError(f"speakers must be a whole number of at least 1, not {speakers!r}")
        if as_excerpt(audio).regions is not None:
            raise SjfaError("diarise takes a whole recording or a channel of one, and no regions")
        self.prepare_to_diarise(roster)
        with located(name_of(audio)) if not isinstance(audio, tuple) else nullcontext():
            signal = Signal(*samples_of(audio, self.rate, as_stored=True))
            voices, unused = speaking_voices(signal, self._verifier, self._engine.segmenter, speakers)
        answers = []
        if roster:
            samples = ((signal.joined(voice.sample(_NAMING_SECONDS)), signal.rate) for voice in voices)
            tests = [self._engine.encode(self._engine.open(own), counts_voices=False) for own in samples]
            with self._engine.roster(roster.path) as file:
                answers = [self._identified(file, test, 1) for test in tests]
        notes = diarisation_notes(unused, len(voices), speakers)
        return dataclasses.replace(labelled_voices(voices, answers, signal.seconds), notes=notes)

    def prepare_to_diarise(self, roster: Roster | None = None) -> None:
        """Check the roster, and load any further network, so that neither fails in the midst of long work."""
        if roster:
            if not isinstance(roster, Roster):
                raise SjfaError("expected a Roster; give Roster(path)")
            with self._engine.roster(roster.path) as file:
                _require_speakers(file)
        _ = self._engine.segmenter

    def _encode(self, opened: OpenedRecording) -> EncodedRecording:
        return self._engine.encode(opened, self.settings.voices == "count")

    def _spoilt(self, file: RosterFile, names: Iterable[str], test: OpenedRecording) -> list[str]:
        return [spoilt_enrolment(name) for name in names if self._engine.holds_much_of(file, name, test)]

    def _fault(self, recording: EncodedRecording) -> str:
        return fault_of(recording, self._engine.is_pretrained)

    def _identified(self, file: RosterFile, test: EncodedRecording, top: int) -> Identification:
        _require_speakers(file)
        notes, count = left_out(use_of(test)), len(test.voices)
        if not (voices := self._testable(test)):
            answer = Identification.of(
                {}, np.zeros(len(file)), test.info.seconds, self.settings, self._obstacles(test) + notes
            )
            return dataclasses.replace(answer, voices=count)
        searches = [(*self._engine.search(file, voice.encoding, top), voice) for voice in voices]
        ranked, llrs, voice = max(searches, key=lambda search: search[1][0])  # that voice decides
        likeliest: dict[str, Evidence] = {}
        for name, evidence in sorted(
            (pair for own, *_ in searches for pair in own.items()), key=lambda pair: -pair[1].fitted
        ):
            if len(likeliest) < len(ranked):
                likeliest.setdefault(name, evidence)
        candidates = {name: self._llr(evidence, test) for name, evidence in likeliest.items()}
        notes += voice_notes(test, voice)
        if candidates[best := next(iter(likeliest))] >= 0:
            notes += doubts(likeliest[best], candidates[best], self.bounds)
        answer = Identification.of(candidates, llrs, voice.encoding.seconds, self.settings, notes, self.bounds[1])
        return dataclasses.replace(answer, voices=count, turns=voice.turns)

    def _verdict(
        self,
        speaker: Speaker,
        test: EncodedRecording,
        known: Sequence[EncodedRecording] = (),
        obstacles: Sequence[str] = (),
    ) -> Verdict:
        seconds, obstacles, voice, llr = _seconds(speaker), [*obstacles, *self._obstacles(test)], None, None
        if seconds < self.least_speech:
            obstacles.insert(0, f"the known speaker needs {self.least_speech:.1f} s of speech")
        if _holding(speaker, test.info) and not obstacles:
            obstacles.append(
                "the speaker's model was made from this very recording, so a comparison says nothing of the voice"
            )
        notes = [*filter(None, map(self._fault, known)), *obstacles]
        if not obstacles:
            voices = self._testable(test)
            found = self._engine.compare(speaker, [self._verifier.test(voice.encoding) for voice in voices])
            evidence, voice = max(zip(found, voices, strict=True), key=lambda pair: (pair[0].cautious, pair[0].fitted))
            notes += voice_notes(test, voice) + doubts(evidence, llr := self._llr(evidence, test), self.bounds)
        uses = (
            *(use_of(each, each.voices[0] if voice and not each.encoding.fault else None) for each in known),
            use_of(test, voice),
        )
        notes += [note for use in uses for note in left_out(use)]
        verdict = Verdict.of(
            llr, (seconds, voice.encoding.seconds if voice else test.info.seconds), self.settings, notes
        )
        if llr == self.bounds[1] < verdict.threshold:  # no evidence could have been enough
            verdict = dataclasses.replace(verdict, decision="undecided")
        return dataclasses.replace(
            verdict, voices=len(test.voices), turns=voice.turns if voice else (), recordings=uses
        )

    def _llr(self, evidence: Evidence, test: EncodedRecording) -> float:
        allowed = allowing_for_voices(evidence.cautious, len(test.voices), len(self._testable(test)))
        return np.clip(allowed, *self.bounds).item()

    def _testable(self, test: EncodedRecording) -> list[EncodedVoice]:
        return [voice for voice in test.voices if voice.encoding.seconds >= self.least_speech]

    def _obstacles(self, test: EncodedRecording) -> list[str]:
        """Why a questioned recording can get no score."""
        if self._testable(test):
            return []
        what = f"each of the {len(test.voices)} questioned voices" if test.voices[1:] else "the questioned recording"
        return [self._fault(test) or f"{what} needs {self.least_speech:.1f} s of speech"]

    def _require_speech(self, name: str, speaker: Speaker) -> None:
        if (seconds := _seconds(speaker)) < self.least_speech:
            raise SjfaError(f"'{name}' has {seconds:.1f} s of speech, and needs {self.least_speech:.1f} s; add audio")

    def _enrolled_on(self, speaker: Speaker, recordings: Sequence[EncodedRecording]) -> Speaker:
        for encoded in recordings:
            if encoded.voices[1:]:
                raise FileError(encoded.info.source, choice_needed(encoded))
            if not (info := _holding(speaker, encoded.info)):
                speaker = self._engine.with_recording(speaker, encoded)
            elif info.learned:
                raise SjfaError(f"the speaker has learned from {info.source}; use --replace, with all their recordings")
            elif info.fingerprint != encoded.info.fingerprint:
                raise SjfaError(
                    f"the speaker is already enrolled on {info.source} with other labels; use --replace, or leave one "
                    "out"
                )
        return speaker


def _without_copies(recordings: Sequence[EncodedRecording], held: dict[str, np.ndarray]) -> list[EncodedRecording]:
    """Drop the recordings that are copies of an earlier one, or of one whose peaks are `held`."""
    kept, seen = [], {fingerprint.split()[0]: Landmarks.of(peaks) for fingerprint, peaks in held.items()}
    for each in recordings:
        samples, own = each.info.fingerprint.split()[0], Landmarks.of(each.opened.selection.peaks)
        if samples in seen or not any(are_copies(own, other) for other in seen.values()):
            kept.append(each)
            seen.setdefault(samples, own)
    return kept


def _require_speakers(roster: RosterFile) -> None:
    if not len(roster):
        raise FileError(roster.path, "has no speakers; enrol some")


def _seconds(speaker: Speaker) -> float:
    return sum((info.seconds for info in speaker.recordings if not info.learned), 0.0)


def _holding(speaker: Speaker, other: RecordingInfo) -> RecordingInfo | None:
    return next((info for info in speaker.recordings if info.overlaps(other)), None)
