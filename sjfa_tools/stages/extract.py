"""Audio to a folder of features."""

import os
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from sjfa_tools.corpora.speeds import parse_speeds, with_speeds
from sjfa_tools.errors import SjfaError, UsageError
from sjfa_tools.formats.audio.decoding import decode, read_rate
from sjfa_tools.formats.audio.identity import contents_digest
from sjfa_tools.formats.audio.labels import LabelSource
from sjfa_tools.formats.audio.listing import list_recordings
from sjfa_tools.formats.audio.recording import Declared, Recording
from sjfa_tools.formats.audio.rttm import ANY_SPEAKER
from sjfa_tools.formats.audio.sound import Sound, require_labels_fit
from sjfa_tools.formats.names import FAILURES_NAME
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.frontend.plp import PlpSettings
from sjfa_tools.frontend.settings import Regions
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import blocks, process_map
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, setting
from sjfa_tools.store.features.front_end import front_end_record
from sjfa_tools.store.features.writer import FeatureWriter, Share

_HEADERS_AT_ONCE = 128


@dataclass(frozen=True, kw_only=True)
class FileSettings(Settings):
    """Settings that leave the front end the same."""

    channel: str = setting(
        "auto",
        "Channel to read. With 'auto', a recording whose channels differ is an error.",
        choices=("auto", "a", "b"),
    )
    max_seconds: float = setting(0.0, "Use only this many seconds from the start of each recording; 0 uses all of it.")
    speeds: str = setting("1", "Also extract copies at these speeds, such as 0.9,1.1, with ids such as sp0.9-ID.")
    label: str = setting(
        ANY_SPEAKER, "With --labels, the label or speaker to keep. Separate several with commas.", exact=True
    )
    source_rate: int = setting(
        0,
        "Assume that the audio has this sample rate in Hz, whatever its header says; 0 trusts the header.",
        high=384_000,
    )
    headerless: str = setting(
        "none", "Read files without a header as 16-bit samples in this byte order.", choices=("none", "little", "big")
    )
    header_bytes: int = setting(
        0, "With --headerless, the number of bytes to skip at the start of each file.", high=1 << 30
    )
    compress: bool = setting(
        False,
        "Compress the features to 16 bits, as HTK's _C does. Kaldi can read them only after 'convert --to kaldi'.",
    )
    checksum: bool = setting(True, "Append HTK's checksum, _K.")
    skip_failed: bool = setting(
        False, "Leave out the recordings that give no features. Without this, they make the command fail."
    )
    exclusive: bool = setting(
        False, "Remove from FEATS the features that earlier runs made from other lists or folders of audio."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.declared.byte_order and not self.source_rate:
            raise SjfaError("samples without a header need their rate; give source-rate, or HTK's SOURCERATE")

    @property
    def declared(self) -> Declared:
        return Declared(self.source_rate, self.headerless.removeprefix("none"), self.header_bytes)


@dataclass(frozen=True, kw_only=True)
class PlpExtraction(FileSettings, PlpSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class LfccExtraction(FileSettings, LfccSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class MfccExtraction(FileSettings, MfccSettings):
    pass


type Extraction = PlpExtraction | LfccExtraction | MfccExtraction
type Outcome = dict[str, Any] | str  # what the entry of a recording gains, or why it failed


def extract(
    audio: Path,
    feats: Path,
    settings: Extraction,
    labels: Path | None = None,
    run_pipes: bool = False,
    job: Job = ALONE,
) -> None:
    """Bring a folder of features up to date with the audio. A recording that fails does not stop the others."""
    channel, declared = settings.channel.removeprefix("auto"), settings.declared
    listed = {
        name: given._replace(channel=given.channel or channel, seconds=settings.max_seconds, declared=declared)
        for name, given in list_recordings(audio, run_pipes, bare=bool(declared.byte_order)).items()
    }
    if speeds := parse_speeds(settings.speeds):
        if labels:
            raise UsageError("--speeds cannot go with --labels, whose times are those of the originals")
        copies = with_speeds(list(listed), speeds).items()
        listed = {copy: listed[name]._replace(speed=speed) for copy, (name, speed) in copies}
    share = Share(feats, audio, listed, job)
    recordings = share.recordings
    regions, failures = _read_regions(labels, list(recordings), listed, settings) if labels else ({}, {})
    own_rate = 0 if settings.sample_rate else declared.rate or _common_rate(listed, recordings)
    max_rate = 0 if speeds else settings.sample_rate  # a slower copy needs more of the band
    if declared.rate:
        _warn_of_relabelling(next(iter(listed.values())).source)
    storage = {"compressed": settings.compress, "checksummed": settings.checksum}
    record, options = front_end_record(settings, own_rate), labels and [os.path.relpath(labels, feats), settings.label]
    writer = FeatureWriter(feats, record, share, {**regions, **failures}, options, settings.exclusive, **storage)
    by_source: dict[Recording, list[str]] = defaultdict(list)
    for name in writer.missing:
        if name not in failures:
            by_source[recordings[name].source].append(name)

    def extract_one(sound: Sound, name: str, contents: str) -> Outcome:
        try:
            features = _features(sound, recordings[name], regions.get(name), settings, own_rate)
        except SjfaError as error:
            return f"{recordings[name].place}: {error}"
        return writer.write(name, features, contents)

    def extract_all(sources: list[Recording]) -> dict[str, Outcome]:
        """Each source is decoded once, for all its sides and segments."""
        outcomes: dict[str, Outcome] = {}
        for source in sources:
            try:
                contents = contents_digest(source)  # first, so that a change from now on is noticed
                sound = decode(source, max_rate)
            except (SjfaError, OSError) as error:
                outcomes |= dict.fromkeys(by_source[source], f"{source.place}: {getattr(error, 'strerror', error)}")
            else:
                outcomes |= {name: extract_one(sound, name, contents) for name in by_source[source]}
                del sound
        return outcomes

    writer.begin()
    sources = list(by_source)
    batches = [sources[cut] for cut in blocks(len(sources), min(1 + len(sources) // 100, 16))]
    for batch in process_map(extract_all, batches, "features"):
        for name, outcome in batch.items():
            if isinstance(outcome, str):
                failures[name] = outcome
            else:
                writer.entries[name] |= outcome

    first_cause = next(iter(failures.values()), "")
    if job == ALONE and len(failures) == len(recordings):
        writer.undo()
        raise SjfaError(first_cause + (f"; all {len(failures):,} recordings failed" if len(failures) > 1 else ""))
    writer.finish(failures, settings.skip_failed)
    if failures:
        summary = f"{len(failures):,} of {len(recordings):,} recordings failed, listed in {feats / FAILURES_NAME}"
        if not settings.skip_failed:
            raise SjfaError(f"{first_cause}\n{summary}; repair them and run again, or use --skip-failed")
        log.warning(summary)
    frames = sum(writer.entries[name]["frames"] for name in recordings if name not in failures)
    extracted, current = len(writer.missing) - len(failures), len(recordings) - len(writer.missing)
    done = f"{extracted:,} recordings extracted, {current:,} up to date"
    log.info("%s: %s; %s frames of %d columns", feats, done, f"{frames:,}", settings.columns)


def _read_regions(
    path: Path, names: list[str], listed: dict[str, Recording], settings: Extraction
) -> tuple[dict[str, Regions], dict[str, str]]:
    """The labelled regions of each recording that has some, and why each of the others has none."""
    source = LabelSource(path, len(listed), settings.shift_ms / 1000, listed.values())
    regions: dict[str, Regions] = {}
    failures = {}
    for name in names:
        try:
            regions[name] = source.regions(name, settings.label, listed[name])
        except SjfaError as error:
            failures[name] = str(error)
    return regions, failures


def _features(
    sound: Sound, recording: Recording, regions: Regions | None, settings: Extraction, own_rate: int
) -> np.ndarray:
    from sjfa_tools.frontend.features import extract_features  # loads numba, which a mere rerun does without

    samples, rate = sound.take(recording)
    if not settings.sample_rate and rate != own_rate:
        raise SjfaError(f"is at {rate} Hz, and the other recordings at {own_rate} Hz; resample with --sample-rate")
    if regions and not recording.seconds:
        require_labels_fit(regions, len(samples) / rate)
    if recording.speed != 1:
        samples = soxr.resample(samples, rate * recording.speed, rate)
    return extract_features(samples, rate, settings, regions)


def _warn_of_relabelling(source: Recording) -> None:
    stated, declared = 0 if source.command else read_rate(source), source.declared.rate
    if stated and abs(stated - declared) > declared / 100:
        remedy = "to resample, remove SOURCERATE or --source-rate, and give --sample-rate"
        log.warning(
            "%s: is at %d Hz, and is taken to be at %d Hz, as by HCopy; %s", source.place, stated, declared, remedy
        )


def _common_rate(listed: dict[str, Recording], share: dict[str, Recording]) -> int:
    """The one rate of a job's recordings, and of the list's first that can be read. Rates cannot be mixed."""
    rates = ((read_rate(recording.source), recording.place) for recording in listed.values())
    examples = dict(islice((pair for pair in rates if pair[0]), 1))
    # Commands are slow, so their rates are checked when they are run for their features.
    sources = list(dict.fromkeys(recording.source for recording in share.values() if not recording.command))
    batches = [sources[cut] for cut in blocks(len(sources), _HEADERS_AT_ONCE)]
    found = chain.from_iterable(process_map(lambda batch: list(map(read_rate, batch)), batches, "rates"))
    for source, rate in zip(sources, found, strict=True):
        if rate:
            examples.setdefault(rate, source.place)
    if len(examples) > 1:
        sides = "".join(f"\n  {place}: {rate} Hz" for rate, place in sorted(examples.items()))
        raise SjfaError(f"the recordings differ in their rate; resample them with --sample-rate {min(examples)}{sides}")
    return next(iter(examples), 0)
