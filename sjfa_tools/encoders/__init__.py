"""From samples to what a back end scores: statistics under a UBM, or a vector."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from sjfa_tools.errors import SjfaError
from sjfa_tools.gmm.mixture import Statistics


class Encoded(NamedTuple):
    statistics: Statistics  # one row
    seconds: float  # of speech
    is_familiar: bool  # whether it is like the speech that the encoder was trained on
    is_narrow_band: bool = False  # an encoder that works within the telephone band does not tell
    is_one_voice: bool = False  # whether it is so plainly of one voice that nobody need look for more


class Encoder(ABC):
    @property
    @abstractmethod
    def rates(self) -> tuple[float, int]:
        """The lowest sample rate that has the band it needs, and the rate that it works at."""

    @property
    @abstractmethod
    def usual_seconds(self) -> float:
        """Of speech in the median training recording."""

    @abstractmethod
    def encode(self, samples: np.ndarray, rate: int, counts_voices: bool = False) -> Encoded:
        """One channel of int16, or of floats between -1 and 1. Raises NoSpeech if there is none.

        With `counts_voices`, it takes a quick look at whether there is only one.
        """

    @abstractmethod
    def familiar_limits(self, encoded: Statistics) -> np.ndarray:
        """The two limits that a system's file holds for it, widened so that these recordings are familiar too."""

    def require_rate(self, rate: int) -> None:
        if rate < self.rates[0]:
            raise SjfaError(f"is sampled at {rate} Hz, and this system needs at least {self.rates[0]:g} Hz")
