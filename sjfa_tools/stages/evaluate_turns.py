"""RTTM files to diarisation error rates."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from sjfa_tools.errors import FileError, some
from sjfa_tools.evaluation.der import Errors, diarisation_errors
from sjfa_tools.formats.audio.rttm import read_turns
from sjfa_tools.formats.audio.uem import read_uem
from sjfa_tools.progress import log


def evaluate_turns(reference: Path, found: Sequence[Path], collar: float, uem: Path | None) -> list[dict[str, Any]]:
    """For each of the `found`, the rates over all recordings, and under 'recordings' those of each.

    The recordings are those of the UEM file, or else those of the reference.
    """
    truth, spans = read_turns(reference), read_uem(uem) if uem else None
    if not truth:
        raise FileError(reference, "has no turns; the reference comes first, and must have at least one")
    names, results = list(spans or truth), []
    if uem:
        _match(uem, names, reference, truth, "so they are not scored")
    for path in found:
        turns = read_turns(path)
        if turns:
            _match(path, turns, uem or reference, names, "so all their speech is missed")
        if not uem and (unscored := [name for name in turns if name not in truth]):
            log.warning("%s: lacks %s, so they are not scored; a --uem can name them", reference, some(unscored))
        errors = {
            name: diarisation_errors(truth.get(name, []), turns.get(name, []), collar, spans[name] if spans else None)
            for name in names
        }
        total = Errors(*map(sum, zip(*errors.values(), strict=True))).rates()
        if not total["speech_seconds"]:
            raise FileError(
                reference,
                "has no speech outside the collars" + f" in the spans of {uem}" * bool(uem) + "; check the times",
            )
        by_recording = {name: own.rates() for name, own in errors.items()}
        results.append({"system": path.stem, "file": str(path), "collar": collar, **total, "recordings": by_recording})
    return results


def _match(path: Path, names: Iterable[str], other: Path, expected: Iterable[str], consequence: str) -> None:
    ours, theirs = dict.fromkeys(names), list(expected)
    if len(absent := [name for name in theirs if name not in ours]) == len(theirs):
        raise FileError(path, f"names {some(list(ours))}, and {other} names {some(theirs)}; name the recordings alike")
    if absent:
        log.warning("%s: lacks %s, %s", path, some(absent), consequence)
