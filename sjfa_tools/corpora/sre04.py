"""NIST's evaluation of 2004 (LDC2006S44). Its files have one channel, and its keys are at openslr.org/10."""

from dataclasses import dataclass

from sjfa_tools.corpora.sre_lists import PURPOSE_HELP, PURPOSES, Evaluation, KeyFile, SreSettings
from sjfa_tools.formats.lists.nist_keys import read_sre04_models, read_sre04_segments
from sjfa_tools.settings import setting

_WHOLE = ("1side", "3sides", "8sides", "16sides")

SRE04 = Evaluation(
    "04",
    (
        KeyFile("model_speaker-map*.txt", "--model-key", read_sre04_models, ("train",)),
        KeyFile("sre04_key*.txt", "--key", read_sre04_segments, ("test",)),
    ),
    _WHOLE,
    has_error_lists=False,
)


@dataclass(frozen=True, kw_only=True)
class Sre04Settings(SreSettings):
    purpose: str = setting("training", PURPOSE_HELP, choices=PURPOSES)
    train: str = setting("1side", "Training condition of the trials.", choices=("10sec", "30sec", *_WHOLE, "3convs"))
    test: str = setting("1side", "Test condition of the trials.", choices=("10sec", "30sec", "1side", "1conv"))
    language: str = setting(
        "all",
        "Only 'all' is possible, because this year's keys do not give the language of the training sides.",
        choices=("all",),
    )
