"""The three things that a trained system does."""

import dataclasses
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sjfa_tools.api.answers import DecisionSettings, Identification, Verdict
from sjfa_tools.api.audio import Audio, name_of, recordings_in
from sjfa_tools.api.engine import EncodedRecording, Engine
from sjfa_tools.api.roster import Roster, speaker_name
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.parallel import ordered_map, process_map
from sjfa_tools.scoring.sketches import rough_llrs
from sjfa_tools.store.names import PRETRAINED
from sjfa_tools.store.roster import RecordingInfo, Speaker

_ROUGH_MARGIN = 0.5  # a sketch's log-likelihood ratio is off by far less than this
_MAX_SPARE = 10  # further speakers that get an exact score because they are within that margin
_NOBODY = Speaker([])


class System:
    """A file from `sjfa export-system`, or the word 'pretrained', loaded. Several threads may use it at once."""

    def __init__(self, path: str | os.PathLike[str] = PRETRAINED, settings: DecisionSettings | None = None) -> None:
        self._engine, self.settings = Engine(Path(path)), settings or DecisionSettings()
        self._verifier = self._engine.verifier
        self.least_speech = self._verifier.least_speech(self.settings)

    def verify(self, known: Audio | Iterable[Audio], questioned: Audio) -> Verdict:
        """Whether the speaker of one or more known recordings is the speaker of the questioned one."""
        *encoded, test = ordered_map(self._engine.encode, [*recordings_in(known), questioned])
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
        name, encoded = speaker_name(name), list(ordered_map(self._engine.encode, recordings_in(audio)))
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
        """Whether a recording is of an enrolled speaker. With `adapt`, they then learn from it if it is new to them."""
        name, test = speaker_name(name), self._engine.encode(questioned)
        with self._engine.roster(roster.path, writing=adapt) as file:
            speaker = file.speaker(name)
            if (info := _holding(speaker, test)) and info.learned:
                cause = f"'{name}' has learned from this recording, so it is no longer a test"
                raise FileError(name_of(questioned), f"{cause}; enrol with --replace to forget it")
            verdict = self._verdict(speaker, test, [])
            if not adapt or info or verdict.llr is None:
                return verdict
            adapted = self._engine.with_recording(speaker, test, learn=True)
            if not (weight := adapted.recordings[-1].weight):
                return verdict
            self._engine.put(file, name, adapted)
        return dataclasses.replace(verdict, weight=weight)

    def identify(self, roster: Roster, audio: Audio, *, top: int = 3) -> Identification:
        """Which enrolled speaker a recording is of, if any, with the `top` likeliest."""
        test, engine, verifier = self._engine.encode(audio), self._engine, self._verifier
        with self._engine.roster(roster.path) as file:
            if not (count := len(file)):
                raise FileError(roster.path, "has no speakers; enrol some")
            if obstacles := self._obstacles(test):
                return Identification.of({}, np.zeros(count), test.info.seconds, self.settings, obstacles)
            tests, names, rough = verifier.test(test.encoding), list[str](), []
            for some in engine.sketches(file):
                names += some
                rough.append(rough_llrs(verifier, b"".join(some.values()), tests))
            llrs, top = np.concatenate(rough), min(max(top, 1), len(names))
            likeliest = np.argsort(-llrs, kind="stable")[: top + _MAX_SPARE]
            likeliest = likeliest[llrs[likeliest] >= llrs[likeliest[top - 1]] - _ROUGH_MARGIN]
            for row in likeliest:
                llrs[row] = verifier.llr(engine.model(file.speaker(names[row])), tests)
            ranked = sorted(likeliest, key=lambda row: -llrs[row])[:top]
            doubts = self._doubts(file.speaker(names[ranked[0]]), test, max(llrs[ranked[0]], 0))
        candidates = {names[row]: float(llrs[row]) for row in ranked}
        return Identification.of(candidates, np.sort(llrs)[::-1], test.info.seconds, self.settings, doubts)

    def _verdict(self, speaker: Speaker, test: EncodedRecording, notes: list[str]) -> Verdict:
        seconds, obstacles = (_seconds(speaker), test.info.seconds), self._obstacles(test)
        if seconds[0] < self.least_speech:
            obstacles.insert(0, f"the known speaker needs {self.least_speech:.1f} s of speech")
        if obstacles:
            return Verdict.of(None, seconds, self.settings, notes + obstacles)
        llr = self._verifier.llr(self._engine.model(speaker), self._verifier.test(test.encoding))
        return Verdict.of(llr, seconds, self.settings, notes + self._doubts(speaker, test, llr))

    def _obstacles(self, test: EncodedRecording) -> list[str]:
        """Why a questioned recording can get no score."""
        if test.info.seconds >= self.least_speech:
            return []
        return [test.fault or f"the questioned recording needs {self.least_speech:.1f} s of speech"]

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
            if not (info := _holding(speaker, encoded)):
                speaker = self._engine.with_recording(speaker, encoded)
            elif info.learned:
                raise SjfaError(f"the speaker has learned from {info.source}; use --replace, with all their recordings")
            elif info.fingerprint != encoded.info.fingerprint:
                raise SjfaError(f"the speaker holds {info.source} with other labels; use --replace, or leave one out")
        return speaker


def _seconds(speaker: Speaker) -> float:
    return sum((info.seconds for info in speaker.recordings if not info.learned), 0.0)


def _holding(speaker: Speaker, encoded: EncodedRecording) -> RecordingInfo | None:
    return next((info for info in speaker.recordings if info.overlaps(encoded.info)), None)
