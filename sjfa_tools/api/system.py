"""The three things that a trained system does."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sjfa_tools.api.answers import DecisionSettings, Identification, Verdict
from sjfa_tools.api.audio import Audio, name_of
from sjfa_tools.api.engine import Engine, Heard
from sjfa_tools.api.roster import Roster, speaker_name
from sjfa_tools.errors import FileError, SjfaError
from sjfa_tools.formats.stored.record import Record
from sjfa_tools.formats.stored.roster import Held, RosterFile, Speaker, opened_roster
from sjfa_tools.formats.stored.tensors import TensorFile
from sjfa_tools.parallel import process_map
from sjfa_tools.scoring.sketches import rough_scores, sketch

_ROUGH_MARGIN = 0.5  # a sketch's log-likelihood ratio is off by far less than this
_MOST_SPARE = 10  # further speakers that get an exact score because they are within that margin
_LEAST_WEIGHT = 1e-3  # a test that weighs less leaves no trace
_NOBODY = Speaker([], [])


class System:
    """A file from `sjfa export-system`, loaded. Several threads may use it at once."""

    def __init__(self, path: str | os.PathLike[str], settings: DecisionSettings | None = None) -> None:
        self._file = TensorFile(Path(path), "system")
        self._engine, self.settings = Engine(self._file), settings or DecisionSettings()

    def verify(self, known: Audio | list[Audio], questioned: Audio) -> Verdict:
        """Whether the speaker of one or more known recordings is the speaker of the questioned one."""
        heard = map(self._engine.hear, _listed(known))
        speaker = self._enrolled_on(_NOBODY, [each for each in heard if each.statistics])
        test = self._engine.hear(questioned)
        seconds = _seconds(speaker), test.held.seconds
        if min(seconds) < self.settings.least_speech:
            return Verdict.of(None, seconds, self.settings)
        llr = self._engine.llr(self._engine.models(speaker), self._engine.tests(test))
        return Verdict.of(llr, seconds, self.settings)

    def enrol(
        self, roster: Roster, name: str, audio: Audio | list[Audio], *, add: bool = False, replace: bool = False
    ) -> list[Held]:
        """Enrol a speaker, and return the recordings that their model now holds. None is counted twice.

        New recordings for a name that is taken need `add`, or `replace`, which also forgets what was learned.
        """
        if add and replace:
            raise SjfaError("choose one of --add and --replace")
        name, recordings = speaker_name(name), _listed(audio)
        heard = list(map(self._engine.hear, recordings))
        for given, each in zip(recordings, heard, strict=True):
            if not each.statistics:
                raise FileError(name_of(given), "has no speech; leave it out")
        if not roster.path.exists():  # so that a refusal makes no file
            self._require_speech(name, self._enrolled_on(_NOBODY, heard))
        with self._opened(roster, writing=True, making=True) as file:
            earlier = file.speaker(name) if name in file and not replace else _NOBODY
            if (speaker := self._enrolled_on(earlier, heard)) is earlier:
                return speaker.recordings
            if earlier.recordings and not add:
                raise SjfaError(f"{roster.path} has '{name}' already; use --add or --replace, or another name")
            self._require_speech(name, speaker)
            file.put(name, speaker, sketch(self._engine.models(speaker)))
        return speaker.recordings

    def enrol_all(
        self, roster: Roster, source: str | os.PathLike[str], *, add: bool = False, replace: bool = False
    ) -> int:
        """Enrol everyone in a folder of speakers or a table, and count them. One who fails does not stop the others."""
        from sjfa_tools.corpora.folder import recordings_by_speaker

        speakers = recordings_by_speaker(Path(source))
        with self._opened(roster, writing=True, making=True):
            pass  # a roster that cannot be used is one fault, and not one for each speaker

        def failure(name: str) -> str:
            try:
                self.enrol(roster, name, [*speakers[name]], add=add, replace=replace)
            except SjfaError as error:
                return str(error)
            return ""

        if failures := list(filter(None, process_map(failure, list(speakers), "enrolling"))):
            summary = f"{len(failures):,} of {len(speakers):,} speakers were not enrolled; mend that, and run again"
            raise SjfaError("\n".join([*failures, summary]))
        return len(speakers)

    def verify_enrolled(self, roster: Roster, name: str, questioned: Audio, *, adapt: bool = False) -> Verdict:
        """Whether a recording is of an enrolled speaker. With `adapt`, they then learn from it if it is new to them."""
        name, test, engine = speaker_name(name), self._engine.hear(questioned), self._engine
        with self._opened(roster, writing=adapt) as file:
            speaker = file.speaker(name)
            seconds = _seconds(speaker), test.held.seconds
            if min(seconds) < self.settings.least_speech:
                return Verdict.of(None, seconds, self.settings)
            held = _holding(speaker, test)
            if held and held.learned:
                cause = f"'{name}' has learned from this recording, so it is no longer a test"
                raise FileError(name_of(questioned), f"{cause}; enrol with --replace to forget it")
            tests, weight = engine.tests(test), 0.0
            llr = engine.llr(engine.models(speaker), tests)
            if adapt and not held:
                adapted = engine.having_learned(speaker, test, tests)
                if adapted.recordings[-1].weight >= _LEAST_WEIGHT:
                    file.put(name, adapted, sketch(engine.models(adapted)))
                    weight = adapted.recordings[-1].weight
        return Verdict.of(llr, seconds, self.settings, weight)

    def identify(self, roster: Roster, audio: Audio, *, top: int = 3) -> Identification:
        """Which enrolled speaker a recording is of, if any, with the `top` likeliest."""
        test, engine = self._engine.hear(audio), self._engine
        with self._opened(roster) as file:
            if not (count := len(file)):
                raise FileError(roster.path, "has no speakers; enrol some")
            if test.held.seconds < self.settings.least_speech:
                return Identification.of({}, np.zeros(count), test.held.seconds, self.settings)
            tests, names, rough = engine.tests(test), list[str](), []
            for some in file.sketches():
                names += some
                rough.append(rough_scores(b"".join(some.values()), tests))
            llrs, top = engine.calibration(np.hstack(rough)), min(max(top, 1), len(names))
            likeliest = np.argsort(-llrs, kind="stable")[: top + _MOST_SPARE]
            likeliest = likeliest[llrs[likeliest] >= llrs[likeliest[top - 1]] - _ROUGH_MARGIN]
            for row in likeliest:
                llrs[row] = engine.llr(engine.models(file.speaker(names[row])), tests)
        candidates = {names[row]: float(llrs[row]) for row in sorted(likeliest, key=lambda row: -llrs[row])[:top]}
        return Identification.of(candidates, np.sort(llrs)[::-1], test.held.seconds, self.settings)

    def _require_speech(self, name: str, speaker: Speaker) -> None:
        if _seconds(speaker) < (least := self.settings.least_speech):
            raise SjfaError(f"'{name}' has {_seconds(speaker):.1f} s of speech, and needs {least:g} s; add audio")

    def _enrolled_on(self, speaker: Speaker, recordings: Sequence[Heard]) -> Speaker:
        for heard in recordings:
            if not _holding(speaker, heard):
                speaker = self._engine.with_recording(speaker, heard)
        return speaker

    @contextmanager
    def _opened(self, roster: Roster, writing: bool = False, making: bool = False) -> Iterator[RosterFile]:
        ours = self._file.record.checksum
        new = Record.of("roster", {}, {"system": {"fingerprint": ours}}) if making else None
        with opened_roster(roster.path, writing, new) as file:
            if (theirs := file.record.lineage["system"]["fingerprint"]) != ours:
                sides = f"\n  {roster.path}: system {theirs}\n  {self._file.path}: system {ours}"
                raise FileError(roster.path, f"belongs to another system; use that one, or enrol anew{sides}")
            yield file


def _listed(audio: Audio | list[Audio]) -> list[Audio]:
    if isinstance(audio, list) and not audio:
        raise SjfaError("a speaker needs at least one recording")
    return audio if isinstance(audio, list) else [audio]


def _seconds(speaker: Speaker) -> float:
    return sum((held.seconds for held in speaker.recordings if not held.learned), 0.0)


def _holding(speaker: Speaker, heard: Heard) -> Held | None:
    return next((held for held in speaker.recordings if held.fingerprint == heard.held.fingerprint), None)
