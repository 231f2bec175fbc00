"""Audio to an RTTM file of who speaks when, with a picture and Audacity's labels."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import astuple
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

import numpy as np

from sjfa_tools.checkpoints import Arrays
from sjfa_tools.diarisation.turns import Diarisation
from sjfa_tools.errors import FileError, UsageError
from sjfa_tools.evaluation.der import Turn
from sjfa_tools.formats.audio.audacity import audacity_text
from sjfa_tools.formats.audio.rttm import rttm_lines
from sjfa_tools.formats.writing import prepare_output
from sjfa_tools.jobs import ALONE, Job
from sjfa_tools.parallel import process_map
from sjfa_tools.progress import done, log, untracked
from sjfa_tools.reports.plots import prepare_plot, write_plot
from sjfa_tools.stages.encoding import AudioSet
from sjfa_tools.store.record import Record
from sjfa_tools.store.tensors import as_words, bytes_in
from sjfa_tools.store.texts import STANDARD_OUTPUT, gathered, prepare_text, text_is_current, text_record, write_recorded

_MAX_PLOTTED = 30


def diarise_audio(
    diarise: Callable[[np.ndarray, int], Diarisation],
    max_rate: int,
    record: Record,
    source: AudioSet,
    rttm: Path,
    plot: Path | None = None,
    audacity: Path | None = None,
    needs_answers: bool = False,
    job: Job | None = None,
) -> Mapping[str, Diarisation]:
    """Each recording's speakers; or nothing if other jobs are at work, or if only the RTTM is needed and is current.

    RTTM or a label file that came from elsewhere or was corrected is never replaced.
    """
    if job and rttm == STANDARD_OUTPUT:
        raise UsageError("--job cannot go with RTTM on standard output; use a single job")
    outputs = [path.resolve() for path in (rttm, plot, audacity) if path]
    if len(set(outputs)) < len(outputs):
        raise UsageError("each output needs a name of its own")
    prepare_text(rttm, "RTTM as diarise wrote it", _is_as_written, [source.catalogue.path])
    label_files = _label_files(audacity, source.ids) if audacity else {}
    if plot:
        if len(source.ids) > _MAX_PLOTTED:
            raise FileError(plot, f"can show {_MAX_PLOTTED} recordings, and there are {len(source.ids):,}; give fewer")
        prepare_plot(plot)
    if not (plot or audacity or needs_answers) and text_is_current(rttm, record):
        return {}

    def of_one_file(rows: list[int]) -> list[tuple[int, tuple[object, ...]]]:
        with untracked() if len(source.ids) > 1 else nullcontext():
            return [(row, astuple(found)) for row, found in source.encoded(diarise, max_rate, rows)]

    def compute() -> Arrays:
        files = [list(rows) for _, rows in groupby(range(len(source.ids)), lambda row: source.recordings[row].source)]
        answers = process_map(of_one_file, (job or ALONE).share(files), "recordings")
        return {"answers": as_words(json.dumps([answer for some in answers for answer in some]).encode())}

    def join(parts: Iterable[Arrays]) -> dict[str, Diarisation]:
        answers = sorted(answer for part in parts for answer in json.loads(bytes_in(part["answers"])))
        return {source.ids[row]: Diarisation(tuple(map(Turn._make, turns)), *rest) for row, (turns, *rest) in answers}

    if (found := gathered(rttm, record, job, compute, join)) is None:
        done(rttm, f"{len(source.ids):,} recordings", job)
        return {}
    if not found:
        raise FileError(source.catalogue.path, "none of its recordings could be read")
    write_recorded(rttm, record, rttm_lines({name: own.turns for name, own in found.items()}))
    for name in label_files.keys() & found.keys():
        write_recorded(label_files[name], record, [audacity_text(found[name].turns)])
    if plot:
        from sjfa_tools.reports.timeline import timeline_figure  # loads matplotlib

        write_plot(plot, timeline_figure(found))
    for name, own in found.items():
        for note in own.notes:
            log.warning("'%s': %s", name, note)
    done(rttm, _summary(found))
    return found


def _is_as_written(path: Path) -> bool:
    return text_record(path, "turns") is not None


def _label_files(audacity: Path, names: Sequence[str]) -> dict[str, Path]:
    """One recording's labels are a file, and those of several are a folder."""
    is_folder = len(names) > 1 or audacity.is_dir()
    if is_folder and audacity.is_file():
        raise FileError(audacity, "is a file, and the labels of several recordings need a folder; choose another name")
    stems = {name: quote(name, safe="") if "/" in name or name.startswith(".") else name for name in names}
    files = {name: audacity / f"{stem}.txt" if is_folder else audacity for name, stem in stems.items()}
    for file in files.values():
        prepare_output(file, "Audacity's labels as diarise wrote them", _is_as_written)
    return files


def _summary(found: Mapping[str, Diarisation]) -> str:
    counts = [len(own.speakers) for own in found.values()]
    if len(counts) == 1:
        return f"{counts[0]} speaker{'s' * (counts[0] > 1)}" if counts[0] else "no speech"
    speakers = f"{min(counts)} to {max(counts)}" if len(set(counts)) > 1 else str(counts[0])
    without = f"; {counts.count(0):,} had no speech" * (0 in counts)
    return f"{len(counts):,} recordings, with {speakers} speaker{'s' * (speakers != '1')} each{without}"
