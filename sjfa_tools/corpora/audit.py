"""Which recordings of a collection can be used: each is decoded, and known by its samples."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from sjfa_tools.corpora.folder import Entry
from sjfa_tools.errors import NoSpeech, SjfaError, located
from sjfa_tools.formats.audio.decoding import read_audio
from sjfa_tools.formats.audio.recording import Recording
from sjfa_tools.parallel import blocks, process_map
from sjfa_tools.store.data_folder import require_listable


class Audit(NamedTuple):
    """All but `usable` are lines of 'file: cause'."""

    usable: list[Entry]  # with their seconds
    failed: list[str]
    short: list[str]
    copies: list[str]


def audit(entries: list[Entry], least_seconds: float) -> Audit:
    result, by_samples = Audit([], [], [], []), defaultdict(list)
    batches = [entries[cut] for cut in blocks(len(entries), min(1 + len(entries) // 100, 64))]
    outcomes = process_map(lambda batch: [_examined(entry, least_seconds) for entry in batch], batches, "audio")
    for entry, outcome in zip(entries, (outcome for batch in outcomes for outcome in batch), strict=True):
        if isinstance(outcome, str):
            result.failed.append(outcome)
        elif outcome[0] < least_seconds:
            result.short.append(f"{entry.place}: lasts only {outcome[0]:.2f} s")
        else:
            by_samples[outcome[1]].append(entry._replace(seconds=outcome[0]))

    joined: dict[tuple[str, str], str] = {}  # sessions that share a recording are one

    def session_of(entry: Entry) -> str:
        session = entry.session
        while (entry.speaker, session) in joined:
            session = joined[entry.speaker, session]
        return session

    for first, *copies in by_samples.values():
        if stranger := next((copy for copy in copies if copy.speaker != first.speaker), None):
            for entry in first, *copies:
                other = stranger if entry.speaker == first.speaker else first
                result.failed.append(f"{entry.place}: is the same audio as {other.place}, of another speaker")
            continue
        result.usable.append(first)
        for copy in copies:
            result.copies.append(f"{copy.place}: is the same audio as {first.place}")
            if session_of(copy) != session_of(first):
                joined[copy.speaker, session_of(copy)] = session_of(first)
    return result._replace(usable=[entry._replace(session=session_of(entry)) for entry in result.usable])


def _require_speech(samples: np.ndarray, rate: int) -> None:
    """What the recipe's extraction would refuse is found now."""
    from sjfa_tools.frontend.features import extract_features  # loads numba
    from sjfa_tools.frontend.plp import PlpSettings

    try:
        extract_features(samples, rate, PlpSettings(deltas=0, normalise="none"))
    except NoSpeech:
        raise SjfaError("has no speech") from None


def _examined(entry: Entry, least_seconds: float) -> tuple[float, int] | str:
    """The length and a fingerprint of the samples, or why there are none."""
    path = Path(entry.path)
    try:
        require_listable(entry.path)
        with located(entry.place):
            if not path.is_file():
                raise SjfaError("is a link to nothing" if path.is_symlink() else "no such file")
            samples, rate = read_audio(Recording(path, entry.channel))
            if not np.isfinite(samples).all():
                raise SjfaError("has samples that are not finite")
            if len(samples) >= least_seconds * rate:
                if (samples == samples[:1]).all():
                    raise SjfaError("is digital silence")
                _require_speech(samples, rate)
    except SjfaError as error:
        return str(error)
    except OSError as error:
        return f"{entry.place}: {error.strerror}"
    return len(samples) / rate, xxhash.xxh3_128_intdigest(samples.data)
