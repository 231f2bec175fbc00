"""Statistics or vectors to speaker models."""

from pathlib import Path

from sjfa_tools.errors import UsageError
from sjfa_tools.factors.jfa import AdaptSettings
from sjfa_tools.jobs import Job
from sjfa_tools.progress import done
from sjfa_tools.store.enrolment import Enrolment
from sjfa_tools.store.kaldi_backends import open_model
from sjfa_tools.store.shards import SHARD_ROWS, Shards, shards_are_current, write_shards
from sjfa_tools.store.vectors import VECTOR_ROWS, Vectors


def adapt(
    model: Path,
    stats: Path,
    speakers: Path,
    settings: AdaptSettings,
    enrol: Path | None = None,
    only: Path | None = None,
    per_speaker: int = 0,
    sums: bool = False,
    job: Job | None = None,
) -> None:
    """One speaker for each model of the enrolment list, or else for each recording, or for those that `only` lists.

    With `enrol` or `sums`, speakers that are estimated in turn keep the sums that progressive adaptation adds to.
    Those of `only` keep their speakers' numbers, for NAP.
    """
    if per_speaker < 0:
        raise UsageError(f"--per-speaker must be at least 0, not {per_speaker}")
    file = open_model(model, "model", "extractor")
    source = Vectors(stats) if file.record.kind == "backend" else Shards(stats, "statistics")
    new = Enrolment(file, source, settings, enrol, only, per_speaker, sums)
    if shards_are_current(speakers, new.record, file, job):
        return
    recordings = dict(zip(new.ids, new.recordings, strict=True))
    rows = VECTOR_ROWS if isinstance(source, Vectors) else SHARD_ROWS
    write_shards(speakers, new.record, file, recordings, new.shard_arrays(), rows, audio=source.audio_files(), job=job)
    done(speakers, f"{len(new):,} speakers from {sum(map(len, new.recordings)):,} recordings", job)
