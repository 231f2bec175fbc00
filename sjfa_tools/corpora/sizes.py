"""Sizes of models that suit the amount of training data."""

import math

SIZES_NAME = "sizes.toml"
_HOURS_FOR_DEFAULTS = 12
_FEWEST_GAUSSIANS = 8
_IVECTOR_RANK_FOR_FEW = 50

type Sizes = dict[str, dict[str, int]]  # command: setting: value


def model_sizes(hours: float, speakers: int, recordings: int) -> Sizes:
    """At most the commands' defaults. A small corpus does best with fewer Gaussians, and all the JFA rank it shows."""
    from sjfa_tools.factors.training import JfaSettings
    from sjfa_tools.gmm.training import UbmSettings
    from sjfa_tools.scoring.backends.ivectors import IvectorSettings

    halvings = max(round(2 / 3 * math.log2(_HOURS_FOR_DEFAULTS / hours)), 0)
    ranks = {
        "speaker-rank": min(JfaSettings.speaker_rank, speakers - 1),
        "session-rank": min(JfaSettings.session_rank, recordings - speakers),
    }
    return {
        "train-ubm": {"gaussians": max(UbmSettings.gaussians >> halvings, _FEWEST_GAUSSIANS)},
        "train-jfa": ranks,
        "train-sjfa": ranks,
        "train-ivectors": {
            "rank": min(IvectorSettings.rank, max(speakers, _IVECTOR_RANK_FOR_FEW), recordings - speakers)
        },
    }


def sizes_text(sizes: Sizes) -> str:
    lines = ["# Sizes that suit background/, from sjfa prepare folder. To change one, give the recipe a file with -C."]
    for command, table in sizes.items():
        lines += ["", f"[{command}]", *(f"{name} = {value}" for name, value in table.items())]
    return "\n".join(lines) + "\n"
