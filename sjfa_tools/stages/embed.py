"""Audio to a vector for each recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.encoders import Encoded
from sjfa_tools.encoders.network import NetworkSettings
from sjfa_tools.errors import FileError, UsageError
from sjfa_tools.formats.reading import is_tensor_file
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.vectors import holds_kaldi_vectors
from sjfa_tools.formats.writing import prepare_output, require_no_input, temporary_folder
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import process_map
from sjfa_tools.progress import done, log, silenced
from sjfa_tools.scoring.subsystem import Subsystem
from sjfa_tools.settings import setting
from sjfa_tools.stages.conversion.request import ConvertSettings
from sjfa_tools.stages.conversion.vectors import ENDINGS
from sjfa_tools.stages.convert import convert
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.store.names import CAMPPLUS, PRETRAINED, is_word
from sjfa_tools.store.networks import read_network
from sjfa_tools.store.pretrained import plain_subsystem
from sjfa_tools.store.record import Record
from sjfa_tools.store.shards import SHARD_ROWS, Shards, shards_are_current, write_shards
from sjfa_tools.store.system import open_subsystems
from sjfa_tools.store.vectors import encoder_lineage

_MIN_SHARDS = 64  # small sets are cut finer, so that all cores have work


@dataclass(frozen=True, kw_only=True)
class EmbedSettings(NetworkSettings):
    skip_failed: bool = setting(False, "Leave out the recordings that cannot be read or have no speech.")


def embed(
    encoder: Path, audio: Path, vectors: Path, settings: EmbedSettings, run_pipes: bool = False, job: Job | None = None
) -> None:
    """`vectors` becomes a folder of shards, unless its ending is that of Kaldi's files or NumPy's."""
    require_no_input(vectors, [audio, encoder])
    if (to := ENDINGS.get(vectors.suffix.lower())) and job:
        raise UsageError(f"--job needs a folder as VECTORS; make the {vectors.suffix} file from it with convert")
    source = AudioSet(audio, run_pipes, settings.skip_failed)
    if not to:
        if summary := _to_shards(encoder, source, vectors, settings, job):
            done(vectors, summary, job)
        return
    prepare_output(vectors, "a file of vectors", lambda path: format_of(path) == to or holds_kaldi_vectors(path))
    with temporary_folder(vectors.parent) as folder:
        summary = _to_shards(encoder, source, folder / "vectors", settings, None)
        with silenced():
            convert(folder / "vectors", vectors, ConvertSettings(to=to))
    done(vectors, summary)


def is_network(encoder: Path) -> bool:
    return not is_tensor_file(encoder)


def _opened(encoder: Path, settings: NetworkSettings) -> tuple[Sequence[Subsystem], dict[str, Any], dict[str, str]]:
    """The subsystems, what the vectors' lineage says of them, and where any network is to be found again."""
    if not is_network(encoder):
        subsystems, fingerprint = open_subsystems(encoder)
        return subsystems, {"fingerprint": fingerprint}, {}
    is_default = is_word(encoder, CAMPPLUS, PRETRAINED)
    network = read_network(CAMPPLUS if is_default else str(encoder))[0]
    place = CAMPPLUS if is_default else str(encoder.absolute())
    return (
        [plain_subsystem(network, settings)],
        {"fingerprint": network.identity} | settings.table(),
        {"network": place},
    )


def _to_shards(encoder: Path, source: AudioSet, vectors: Path, settings: EmbedSettings, job: Job | None) -> str:
    """Return what was done, or nothing if the folder was current."""
    (subsystems, described, details), count = (
        _opened(encoder, NetworkSettings.from_table(settings.table())),
        len(source.ids),
    )
    columns, rate = sum(part.backend.columns for part in subsystems), max(part.encoder.rates[1] for part in subsystems)
    lineage, audio = encoder_lineage(columns, **described), source.fingerprint(range(count))
    record = Record.of("vectors", {"skip-failed": settings.skip_failed}, lineage, audio, **details)
    if shards_are_current(vectors, record, None, job) and len(Shards(vectors)):
        return ""

    def encode(samples: np.ndarray, rate: int) -> list[Encoded]:
        return [part.encoder.encode(samples, rate) for part in subsystems]

    def compute(rows: np.ndarray) -> Arrays:
        found = dict(source.encoded(encode, rate, rows.tolist()))
        values, seconds = np.empty((len(found), columns), np.float32), np.empty(len(found))
        for position, (row, encoded) in enumerate(found.items()):
            pairs = zip(subsystems, encoded, strict=True)
            values[position] = np.hstack([part.backend.embeddings(own.statistics) for part, own in pairs])
            seconds[position] = min(own.seconds for own in encoded)
            if not all(own.is_familiar for own in encoded):
                log.warning(
                    "'%s' does not sound like the system's training speech, so its vector may be unreliable",
                    source.ids[row],
                )
        return {"kept": np.array(list(found), int), "vectors": values, "seconds": seconds}

    names, shard_rows = {name: [name] for name in source.ids}, min(1 + count // _MIN_SHARDS, SHARD_ROWS)
    write_shards(vectors, record, None, names, compute, shard_rows, process_map, audio=source.files(), job=job)
    if not (count := count if job else len(Shards(vectors))):
        raise FileError(source.catalogue.path, "none of its recordings gave a vector")
    return f"{count:,} vectors of {columns:,} columns"
