"""Audio to a vector for each recording."""

from pathlib import Path

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.errors import FileError, UsageError
from sjfa_tools.formats.toolkits.recognition import format_of
from sjfa_tools.formats.vectors import holds_kaldi_vectors
from sjfa_tools.formats.writing import prepare_output, require_no_input, temporary_folder
from sjfa_tools.jobs import Job
from sjfa_tools.parallel import process_map
from sjfa_tools.progress import done, log, silenced
from sjfa_tools.stages.conversion.request import ConvertSettings
from sjfa_tools.stages.conversion.vectors import ENDINGS
from sjfa_tools.stages.convert import convert
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.store.record import Record
from sjfa_tools.store.shards import SHARD_ROWS, Shards, shards_are_current, write_shards
from sjfa_tools.store.system import open_subsystems
from sjfa_tools.store.vectors import encoder_lineage

_MIN_SHARDS = 64  # small sets are cut finer, so that all cores have work


def embed(
    encoder: Path,
    audio: Path,
    vectors: Path,
    run_pipes: bool = False,
    skip_failed: bool = False,
    job: Job | None = None,
) -> None:
    """`vectors` becomes a folder of shards, unless its ending is that of Kaldi's files or NumPy's."""
    require_no_input(vectors, [audio])
    if not (to := ENDINGS.get(vectors.suffix.lower())):
        if summary := _to_shards(encoder, AudioSet(audio, run_pipes, skip_failed), vectors, job):
            done(vectors, summary, job)
        return
    if job:
        raise UsageError(f"--job needs a folder as VECTORS; make the {vectors.suffix} file from it with convert")
    source = AudioSet(audio, run_pipes, skip_failed)
    prepare_output(
        vectors, "a file of vectors", lambda path: format_of(path) == to or holds_kaldi_vectors(path), [audio]
    )
    with temporary_folder(vectors.parent) as folder:
        summary = _to_shards(encoder, source, folder / "vectors", None)
        with silenced():
            convert(folder / "vectors", vectors, ConvertSettings(to=to))
    done(vectors, summary)


def _to_shards(encoder: Path, source: AudioSet, vectors: Path, job: Job | None) -> str:
    """Return what was done, or nothing if the folder was current."""
    (subsystems, fingerprint), count = open_subsystems(encoder), len(source.ids)
    columns, rate = sum(part.backend.columns for part in subsystems), max(part.encoder.rates[1] for part in subsystems)
    settings, lineage = {"skip-failed": source.skip_failed}, encoder_lineage(columns, fingerprint)
    record = Record.of("vectors", settings, lineage, source.fingerprint(range(count)))
    if shards_are_current(vectors, record, None, job) and len(Shards(vectors)):
        return ""

    def embedding(samples: np.ndarray, rate: int) -> tuple[np.ndarray, bool]:
        encoded = [(part.backend, part.encoder.encode(samples, rate)) for part in subsystems]
        parts = [backend.embeddings(own.statistics)[0] for backend, own in encoded]
        return np.concatenate(parts), all(own.is_familiar for _, own in encoded)

    def compute(rows: np.ndarray) -> Arrays:
        found = dict(source.encoded(embedding, rate, rows.tolist()))
        for name in (source.ids[row] for row, (_, is_familiar) in found.items() if not is_familiar):
            log.warning("'%s' does not sound like the speech that the system was trained on; doubt its vector", name)
        values = np.array([vector for vector, _ in found.values()], np.float32).reshape(-1, columns)
        return {"kept": np.array(list(found), int), "vectors": values}

    names, shard_rows = {name: [name] for name in source.ids}, min(4 + count // _MIN_SHARDS, SHARD_ROWS)
    write_shards(vectors, record, None, names, compute, shard_rows, process_map, audio=source.files(), job=job)
    if not (count := count if job else len(Shards(vectors))):
        raise FileError(source.catalogue.path, "none of its recordings gave a vector")
    return f"{count:,} vectors of {columns:,} columns"
