"""Audio to a folder of features."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.audio import Recording, list_recordings, read_audio, read_rate
from sjfa_tools.formats.feature_folder import FAILURES_NAME
from sjfa_tools.formats.feature_writer import FeatureWriter
from sjfa_tools.formats.htk import kind_name
from sjfa_tools.formats.record import Record
from sjfa_tools.frontend.features import extract_features
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.frontend.plp import PlpSettings
from sjfa_tools.parallel import blocks, process_map
from sjfa_tools.progress import log
from sjfa_tools.settings import Settings, public_name, setting


@dataclass(frozen=True, kw_only=True)
class FileSettings(Settings):
    """Settings that leave the front end the same."""

    channel: str = setting("auto", "Channel to read; auto refuses channels that differ.", choices=("auto", "a", "b"))
    max_seconds: float = setting(0.0, "Use only the start of each recording; 0 uses all of it.")
    compress: bool = setting(False, "Store 16-bit values, HTK's _C.")
    checksum: bool = setting(True, "Append HTK's checksum, _K.")
    skip_failed: bool = setting(False, "Succeed without the recordings that give no features.")
    exclusive: bool = setting(False, "Remove the features that earlier runs made from other audio.")


@dataclass(frozen=True, kw_only=True)
class PlpExtraction(FileSettings, PlpSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class LfccExtraction(FileSettings, LfccSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class MfccExtraction(FileSettings, MfccSettings):
    pass


Extraction = PlpExtraction | LfccExtraction | MfccExtraction


def extract(audio: Path, feats: Path, settings: Extraction) -> None:
    """Bring a folder of features up to date with the audio. A recording that fails does not stop the others."""
    channel = settings.channel.removeprefix("auto")
    recordings = {
        name: given._replace(channel=given.channel or channel, seconds=settings.max_seconds)
        for name, given in list_recordings(audio).items()
    }
    storage = {"compressed": settings.compress, "checksummed": settings.checksum}
    own_rate = 0 if settings.sample_rate else _common_rate(recordings)
    writer = FeatureWriter(feats, _record(settings, own_rate), audio, recordings, settings.exclusive, **storage)
    failures: dict[str, str] = {}

    def extract_one(name: str) -> dict[str, Any] | str:
        try:
            features = extract_features(*read_audio(recordings[name]), settings)
        except SjfaError as error:
            return f"{recordings[name].path}: {error}"
        return writer.write(name, features)

    writer.begin()
    batches = [writer.missing[cut] for cut in blocks(len(writer.missing), min(1 + len(writer.missing) // 100, 16))]
    try:
        for batch in process_map(lambda names: {name: extract_one(name) for name in names}, batches, "features"):
            for name, outcome in batch.items():
                if isinstance(outcome, str):
                    failures[name] = outcome
                else:
                    writer.entries[name] |= outcome
    except BaseException:
        writer.save()  # what is finished need not be done again
        raise

    first_cause = next(iter(failures.values()), "")
    if len(failures) == len(recordings):
        writer.undo()
        raise SjfaError(first_cause + (f"; all {len(failures):,} recordings failed" if len(failures) > 1 else ""))
    writer.finish(failures, settings.skip_failed)
    if failures:
        summary = f"{len(failures):,} of {len(recordings):,} recordings failed, listed in {feats / FAILURES_NAME}"
        if not settings.skip_failed:
            raise SjfaError(f"{first_cause}\n{summary}; mend them and run again, or use --skip-failed")
        log.warning(summary)
    frames = sum(writer.entries[name]["frames"] for name in recordings if name not in failures)
    extracted, current = len(writer.missing) - len(failures), len(recordings) - len(writer.missing)
    done = f"{extracted:,} recordings extracted, {current:,} up to date"
    log.info("%s: %s; %s frames of %d columns", feats, done, f"{frames:,}", settings.columns)


def _common_rate(recordings: dict[str, Recording]) -> int:
    """The one rate of the recordings that can be read. Features of different rates cannot be compared."""
    examples = {rate: recording.path for recording in recordings.values() if (rate := read_rate(recording))}
    if len(examples) > 1:
        sides = "".join(f"\n  {path}: {rate} Hz" for rate, path in sorted(examples.items()))
        raise SjfaError(f"the recordings differ in their rate; resample them with --sample-rate {min(examples)}{sides}")
    return next(iter(examples), 0)


def _record(settings: Extraction, own_rate: int) -> Record:
    """`own_rate` is that of the audio, if it is not resampled."""
    apart = {"mask", *(declared.name for declared in fields(FileSettings))}
    front_end = {public_name(name): value for name, value in asdict(settings).items() if name not in apart}
    if settings.htk_base == "USER" or settings.mask != "all":
        kind = "USER"
        front_end |= {"analysis": settings.name, "mask": settings.mask}  # what any other kind says by itself
    else:
        qualifiers = "E" * settings.energy + "0" * settings.c0 + "DAT"[: settings.deltas]
        kind = kind_name(settings.htk_base, qualifiers + "Z" * (settings.normalise == "static-mean"))
    layout = {"kind": kind, "columns": settings.columns, "period": round(settings.shift_ms * 1e4)}
    rate = {"audio-rate": own_rate} if own_rate else {}
    return Record.of("features", front_end, {"front end": layout | front_end | rate})
