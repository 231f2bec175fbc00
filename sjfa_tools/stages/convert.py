"""A file or folder to another format."""

from pathlib import Path
from typing import Any

from sjfa_tools.errors import FileError
from sjfa_tools.formats.text.spreadsheets import is_spreadsheet
from sjfa_tools.formats.toolkits.npz import npz_names
from sjfa_tools.progress import log
from sjfa_tools.stages.conversion import audio, features, lists, matrices, mixtures, speakers, vectors
from sjfa_tools.stages.conversion.request import ConvertSettings, Request, Writers
from sjfa_tools.store.contents import contents_of

_WRITERS: dict[str, Writers] = {
    "audio": audio.AUDIO,
    "features": features.FEATURES,
    "ubm": mixtures.MIXTURES,
    "model": mixtures.MODELS,
    "extractor": mixtures.ARRAYS | vectors.KALDI_BACKENDS,
    "calibration": mixtures.ARRAYS,
    "tree": mixtures.ARRAYS,
    "wmap": mixtures.ARRAYS,
    "matrix": matrices.MATRICES,
    "statistics": matrices.STATISTICS,
    "speakers": speakers.SPEAKERS,
    "svms": speakers.SVMS,
    "mixtures": speakers.SPEAKER_MIXTURES,
    "libsvm": speakers.LIBSVM,
    "vectors": vectors.VECTORS,
    "backend": vectors.BACKENDS,
    "scores": lists.SCORES,
    "text": lists.TRIALS,
}
_SAID = {
    "ubm": "a mixture",
    "model": "a model",
    "extractor": "an i-vector model",
    "calibration": "a calibration",
    "tree": "a tree",
    "matrix": "a matrix",
    "backend": "a back end",
    "libsvm": "vectors without ids",
    "text": "a list",
}
_IN_NPZ = {
    "features": {"features"},
    "ubm": {"weights", "means", "variances"},
    "matrix": {"matrix"},
    "vectors": {"ids", "vectors"},
    "libsvm": {"vectors"},
}


def convert(source: Path, target: Path, settings: ConvertSettings, **companions: Any) -> None:
    """The companions are the further inputs that `Request` lists."""
    request = Request(source, target, settings, **companions)
    contents = convertible_contents(request)
    if is_spreadsheet(target) and not (contents in ("scores", "text") and settings.to == "sjfa"):
        remedy = "choose another ending or, for scores and trials, give --to sjfa"
        raise FileError(target, f"is named as a spreadsheet, which --to {settings.to} does not write; {remedy}")
    with request.privacy(contents):
        _WRITERS[contents][settings.to](request)
    log.info("%s: %s from %s", target, settings.to, source)


def convertible_contents(request: Request) -> str:
    """What the input holds, if that can be written in the format asked for."""
    contents = _contents(request)
    if not (writers := _WRITERS.get(contents)):
        cause = "is of no format that convert reads; check the path and the order of the arguments"
        raise FileError(request.source, cause)
    if request.to not in writers:
        found = _SAID.get(contents, contents)
        raise FileError(request.source, f"holds {found}; --to can be {', '.join(writers)}, but not {request.to}")
    return contents


def _contents(request: Request) -> str:
    if request.to == "wav":
        return "audio" if not request.source.exists() else contents_of(request.source)
    contents = contents_of(request.source)
    if contents == "npz":
        names = set(npz_names(request.source))
        if not (contents := next((kind for kind, needed in _IN_NPZ.items() if needed <= names), "")):
            cause = "has no 'features', 'matrix' or 'vectors', and no 'weights', 'means' and 'variances'"
            raise FileError(request.source, cause)
    if contents == "text" and (request.folder or request.ending or request.to not in lists.TRIALS):
        return "features"  # a list whose first file is missing, as its reader will say
    return "mixtures" if contents == "ubm" and request.ubm else contents
