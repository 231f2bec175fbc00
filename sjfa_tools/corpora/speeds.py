"""Speed perturbation: a recording played slower or faster counts as one of another speaker. Names are Kaldi's."""

import re

from sjfa_tools.errors import SjfaError
from sjfa_tools.store.data_folder import DataFolder

_SLOWEST, _FASTEST = 0.5, 2


def parse_speeds(text: str) -> list[float]:
    """The factors besides 1 in a list such as '0.9,1.1'."""
    words = text.replace(",", " ").split()
    if not all(re.fullmatch(r"\d*\.?\d+", word) and _SLOWEST <= float(word) <= _FASTEST for word in words):
        raise SjfaError(f"speeds must be numbers from {_SLOWEST} to {_FASTEST}, such as 0.9,1.1, not {text!r}")
    return sorted(set(map(float, words)) - {1})


def at_speed(name: str, speed: float) -> str:
    return name if speed == 1 else f"sp{speed:g}-{name}"


def with_speeds(names: list[str], speeds: list[float]) -> dict[str, tuple[str, float]]:
    """The ids of recordings and of their copies, each with its original and its speed."""
    copies = {at_speed(name, speed): (name, speed) for speed in [1, *speeds] for name in names}
    if taken := [name for name in names if copies[name][0] != name]:
        raise SjfaError(f"'{taken[0]}' is the id of a recording and of a copy; perturb the original list")
    return copies


def perturbed(speakers: dict[str, str], speeds: list[float]) -> DataFolder:
    """The utt2spk of recordings and their copies."""
    copies = with_speeds(list(speakers), speeds).items()
    return DataFolder({}, {copy: at_speed(speakers[name], speed) for copy, (name, speed) in copies}, {})
