"""A front end as records describe it, and the settings that such a description stands for."""

from typing import Any

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.lfcc import LfccSettings
from sjfa_tools.frontend.mfcc import MfccSettings
from sjfa_tools.frontend.plp import PlpSettings
from sjfa_tools.frontend.settings import FrontEndSettings

_ANALYSES = dict[str, type[FrontEndSettings]](PLP=PlpSettings, LFCC=LfccSettings, MFCC=MfccSettings, FBANK=MfccSettings)


def front_end_settings(described: dict[str, Any]) -> FrontEndSettings:
    """The settings that give such features from audio at any rate that has their band."""
    if "window-ms" not in described:
        raise SjfaError("was trained on another toolkit's features, which sjfa cannot compute from audio")
    analysis = _ANALYSES[described.get("analysis") or described["kind"].partition("_")[0]]
    rate = described["sample-rate"] or described["audio-rate"]
    return analysis.from_table({"mask": "all"} | described | {"sample-rate": rate})
