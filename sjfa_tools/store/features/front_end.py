"""A front end as records describe it, and the settings that such a description stands for."""

from dataclasses import asdict, fields
from typing import Any

from sjfa_tools.errors import SjfaError
from sjfa_tools.formats.toolkits.htk import kind_name
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.frontend.plp import PlpSettings
from sjfa_tools.frontend.settings import FrontEndSettings
from sjfa_tools.settings import public_name
from sjfa_tools.store.record import Record

_ANALYSES = dict[str, type[FrontEndSettings]](PLP=PlpSettings, LFCC=LfccSettings, MFCC=MfccSettings, FBANK=MfccSettings)


def front_end_record(settings: FrontEndSettings, own_rate: int) -> Record:
    """`own_rate` is that of the audio, if it is not resampled."""
    own = {declared.name for declared in fields(_ANALYSES[settings.name])} - {"mask"}
    front_end = {public_name(name): value for name, value in asdict(settings).items() if name in own}
    if settings.htk_base == "USER" or settings.mask != "all":
        kind = "USER"
        front_end |= {"analysis": settings.name, "mask": settings.mask}  # what any other kind says by itself
    else:
        qualifiers = "E" * settings.energy + "0" * settings.c0 + "DAT"[: settings.deltas]
        kind = kind_name(settings.htk_base, qualifiers + "Z" * (settings.normalise == "static-mean"))
    layout = {"kind": kind, "columns": settings.columns, "period": round(settings.shift_ms * 1e4)}
    rate = {"audio-rate": own_rate} if own_rate else {}
    return Record.of("features", front_end, {"front end": layout | front_end | rate})


def front_end_settings(described: dict[str, Any]) -> FrontEndSettings:
    """The settings that give such features from audio at any rate that has their band."""
    if "window-ms" not in described:
        raise SjfaError(
            "was trained on another toolkit's features, which sjfa cannot compute from audio; train it on features "
            "from an extract command"
        )
    analysis = _ANALYSES[described.get("analysis") or described["kind"].partition("_")[0]]
    rate = described["sample-rate"] or described["audio-rate"]
    return analysis.from_table({"mask": "all"} | described | {"sample-rate": rate})
