"""The `vad.scp` of a Kaldi data folder, which marks each frame as voiced or not."""

from pathlib import Path

import numpy as np

from sjfa_tools.errors import FileError, SjfaError, some
from sjfa_tools.formats.features.sources import Source, Voiced
from sjfa_tools.formats.vectors import listed_vectors

_REMEDY = "run compute_vad_decision.sh again or, to keep every frame, give feats.scp in place of its folder"


def voiced_sources(sources: list[Source], path: Path) -> list[Source]:
    """The same recordings with only the frames that this list marks, as select-voiced-frames keeps them."""
    lengths = {source.name: source.frames for source in sources if source.frames}

    def checked(name: str, archive: Path, marks: np.ndarray) -> Voiced:
        if len(marks) != lengths[name]:
            raise SjfaError(f"marks {len(marks):,} frames of '{name}', which has {lengths[name]:,}; {_REMEDY}")
        if (others := marks[(marks != 0) & (marks != 1)]).size:
            raise SjfaError(f"marks a frame of '{name}' with {others[0]:g}, and not with 0 or 1; {_REMEDY}")
        return Voiced.of(marks == 1, archive)

    found = dict(listed_vectors(path, checked, lengths))
    if missing := [name for name in lengths if name not in found]:
        raise FileError(path, f"has no line for {some(missing)} of feats.scp; {_REMEDY}")
    if lengths and not any(voiced.frames for voiced in found.values()):
        raise FileError(path, f"marks no frame as voiced; {_REMEDY}")
    return [
        source._replace(frames=voiced.frames, voiced=voiced) if (voiced := found.get(source.name)) else source
        for source in sources
    ]
