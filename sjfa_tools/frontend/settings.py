"""Settings that every cepstral front end has."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import ClassVar

from sjfa_tools.errors import SjfaError
from sjfa_tools.frontend.mask import mask_columns, plain_mask
from sjfa_tools.settings import Settings, setting

type Regions = Sequence[tuple[float, float]]  # starts and ends in seconds


@dataclass(frozen=True, kw_only=True)
class FrontEndSettings(Settings):
    name: ClassVar[str]

    sample_rate: int = setting(8000, "Resample to this rate in Hz; 0 keeps each file's own.", high=384_000)
    window_ms: float = setting(30.0, "Length of a frame in milliseconds.", low=1, high=1000)
    shift_ms: float = setting(10.0, "Time from one frame to the next in milliseconds.", low=1, high=100)
    remove_dc: bool = setting(True, "Subtract each frame's mean.")
    preemphasis: float = setting(0.97, "Pre-emphasis coefficient.", high=1)
    hamming: bool = setting(True, "Apply a Hamming window.")
    power: bool = setting(True, "Apply the filters to the power spectrum. --no-power uses the magnitude spectrum.")
    filters: int = setting(32, "Number of triangular filters.", low=2, high=256)
    low_freq: float = setting(60.0, "Lower edge of the filters in Hz.")
    high_freq: float = setting(0.0, "Upper edge of the filters in Hz; 0 means half the sample rate.")
    cepstra: int = setting(15, "Number of cepstral coefficients, not counting c0.", low=1, high=128)
    lifter: int = setting(22, "Length of the sine lifter; 0 turns liftering off.")
    cepstral_scale: float = setting(1.0, "Multiply the cepstra and c0 by this factor.", low=1e-6, high=1e6)
    c0: bool = setting(False, "Include the zeroth cepstral coefficient, c0.")
    energy: bool = setting(True, "Include the log energy.")
    raw_energy: bool = setting(True, "Measure the energy before pre-emphasis and windowing.")
    normalise_energy: bool = setting(True, "Normalise the log energy so that the loudest frame has the value 1.")
    energy_scale: float = setting(0.1, "Scale factor of the normalised log energy, HTK's ESCALE.", high=1e6)
    silence_floor: float = setting(50.0, "Floor of the normalised energy, in dB below the loudest frame.", high=1000)
    deltas: int = setting(
        2, "Orders of time differences to append: 1 gives deltas, and 2 also gives accelerations.", high=3
    )
    delta_window: int = setting(2, "Number of frames on each side that are used for the deltas.", low=1, high=50)
    acceleration_window: int = setting(
        2, "Number of frames on each side that are used for accelerations and higher orders.", low=1, high=50
    )
    vad: str = setting(
        "energy",
        "Voice activity detector. 'etsi' is that of ETSI ES 202 050, and 'none' keeps every frame.",
        choices=("energy", "etsi", "none"),
    )
    vad_threshold: float = setting(
        0.15,
        "With --vad energy, keep the frames above this energy, on a scale from the noise level (0) to the speech "
        "level (1).",
        high=1,
    )
    normalise: str = setting(
        "warp",
        "How to normalise each recording's kept frames. 'warp' is feature warping, and 'static-mean' is HTK's _Z.",
        choices=("warp", "mean", "mean-variance", "static-mean", "none"),
    )
    warp_seconds: float = setting(3.0, "Length of the feature warping window in seconds.", low=0.2, high=60)
    mask: str = setting(
        "all",
        "Feature columns to keep, such as 0-18,20-50. As in ALIZE, columns count from 0 and ranges include both ends.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mask", plain_mask(self.mask, self.statics * (1 + self.deltas)))
        if self.sample_rate:
            self.band(self.sample_rate)

    @property
    def htk_base(self) -> str:
        """HTK's name for the static columns; USER if it has none."""
        return "USER"

    @property
    def energy_first(self) -> bool:
        return False

    @property
    def coefficients(self) -> int:
        """How many static columns there are besides the energy."""
        return self.cepstra + self.c0

    @property
    def coefficient_columns(self) -> slice:
        first = int(self.energy and self.energy_first)
        return slice(first, first + self.coefficients)

    @property
    def statics(self) -> int:
        return self.coefficients + self.energy

    @property
    def kept_columns(self) -> list[int]:
        return mask_columns(self.mask, self.statics * (1 + self.deltas))

    @property
    def columns(self) -> int:
        return len(self.kept_columns)

    def band(self, rate: int) -> tuple[float, float]:
        """The edges of the filter bank in Hz, for audio at this rate."""
        high = self.high_freq or (self.sample_rate or rate) / 2
        if high > rate / 2:
            raise SjfaError(
                f"the filters reach {high:g} Hz, but audio at {rate} Hz ends at {rate / 2:g} Hz; "
                "lower --high-freq, for the training audio too"
            )
        if self.low_freq >= high:
            raise SjfaError(f"low-freq ({self.low_freq:g} Hz) must be below the upper edge ({high:g} Hz)")
        return self.low_freq, high


def with_default[T](name: str, default: T) -> T:
    """Declare a shared setting again, with a front end's own default."""
    shared = next(declared for declared in fields(FrontEndSettings) if declared.name == name)
    return field(default=default, metadata=shared.metadata)
