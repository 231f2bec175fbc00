"""What the report on one comparison says of its recordings."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sjfa_tools.api.answers import Verdict
from sjfa_tools.api.audio import Audio, as_excerpt, recording_of
from sjfa_tools.reports.case import Exhibit
from sjfa_tools.store.roster_values import RecordingInfo


def exhibits(verdict: Verdict, audio: Sequence[Audio], enrolled: Sequence[RecordingInfo]) -> Iterator[Exhibit]:
    for info in enrolled:
        role = f"Learned with weight {info.weight:.2f}" if info.learned else "Known, from the roster"
        yield Exhibit(
            role, info.source, f"{info.seconds:.1f} s of speech; the samples' fingerprint is {info.fingerprint}"
        )
    for number, (own, use) in enumerate(zip(audio, verdict.recordings, strict=True), 1):
        spans = {"used": use.used, "other_sounds": use.other_sounds, "shared": use.shared}
        yield Exhibit("Known" if number < len(audio) else "Questioned", use.source, _identity(own), use.seconds, spans)


def _identity(audio: Audio) -> str:
    given = as_excerpt(audio).audio
    if isinstance(given, bytes | bytearray | memoryview):
        return f"SHA-256 {hashlib.sha256(given).hexdigest()}"
    if isinstance(given, str | os.PathLike) and (path := recording_of(audio).path) != Path("-") and path.is_file():
        with path.open("rb") as file:
            return f"SHA-256 {hashlib.file_digest(file, 'sha256').hexdigest()}"
    return "It came as a stream or as samples, so there is no file to hash."
