"""A file or folder to another format."""

from pathlib import Path
from typing import Any

from sjfa_tools.errors import FileError
from sjfa_tools.formats.contents import contents_of
from sjfa_tools.formats.toolkits.npz import npz_names
from sjfa_tools.progress import log
from sjfa_tools.stages.conversion import audio, features, lists, matrices, mixtures, speakers
from sjfa_tools.stages.conversion.request import ConvertSettings, Request, Writers

_WRITERS: dict[str, Writers] = {
    "audio": audio.AUDIO,
    "features": features.FEATURES,
    "ubm": mixtures.MIXTURES,
    "model": mixtures.MODELS,
    "extractor": mixtures.ARRAYS,
    "calibration": mixtures.ARRAYS,
    "tree": mixtures.ARRAYS,
    "wmap": mixtures.ARRAYS,
    "matrix": matrices.MATRICES,
    "statistics": matrices.STATISTICS,
    "speakers": speakers.SPEAKERS,
    "svms": speakers.SVMS,
    "mixtures": speakers.SPEAKER_MIXTURES,
    "vectors": speakers.VECTORS,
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
    "text": "a list",
}
_IN_NPZ = {
    "features": {"features"},
    "ubm": {"weights", "means", "variances"},
    "matrix": {"matrix"},
    "vectors": {"vectors"},
}
# Options that would otherwise be ignored: the contents that each is for, and any formats that it is limited to.
_USES = {
    **dict.fromkeys(["mask", "labels", "folder", "ending"], (("features",), ())),
    **dict.fromkeys(["eigenvoices", "eigenchannels", "diagonal"], (("ubm", "model"), ("sjfa",))),
    "ubm": (("mixtures", "vectors"), ("sjfa",)),
    "data": (("scores",), ("nist", "alize")),
}


def convert(source: Path, target: Path, settings: ConvertSettings, **companions: Any) -> None:
    """The companions are the further inputs that `Request` lists."""
    request = Request(source, target, settings, **companions)
    contents = _contents(request)
    if settings.to not in (writers := _WRITERS.get(contents, {})):
        if not writers:
            raise FileError(source, "is of no format that convert reads; check the path and the order of the arguments")
        choices = ", ".join(writers)
        raise FileError(source, f"holds {_SAID.get(contents, contents)}; --to can be {choices}, but not {settings.to}")
    given = companions | {"mask": settings.mask != ConvertSettings.mask}
    for name, (kinds, formats) in _USES.items():
        if given.get(name) and not (contents in kinds and settings.to in (formats or writers)):
            found = _SAID.get(contents, contents)
            raise FileError(source, f"holds {found}, for which --{name} does nothing with --to {settings.to}")
    writers[settings.to](request)
    log.info("%s: %s from %s", target, settings.to, source)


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
