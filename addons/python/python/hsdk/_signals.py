"""The stock operators for signals and scores. Frequencies are in cycles per sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from . import _native
from ._libraries import load_from_pip
from ._members import Build, Inputs
from ._stock import Stock


@dataclass(frozen=True)
class Window(Stock):
    """Multiplies each row by `scipy.signal.get_window`."""

    kind: Literal["hann", "hamming", "blackman", "blackman_harris", "flat_top"] = "hann"
    symmetric: bool = False


@dataclass(frozen=True)
class Fir(Stock):
    """`scipy.signal.lfilter` on the unbroken stream, of which it keeps one sample in each step."""

    taps: Sequence[float]
    step: int = 1


@dataclass(frozen=True)
class LowPass(Stock):
    """A `Fir` with so many taps of `firwin`."""

    taps: int
    cutoff: float
    step: int = 1


@dataclass(frozen=True)
class Decimate(Stock):
    """A `Fir` with the taps and the step of `scipy.signal.decimate`."""

    factor: int


@dataclass(frozen=True)
class Mixer(Stock):
    """Multiplies by `exp(2j * pi * frequency * n)`."""

    frequency: float


@dataclass(frozen=True)
class Fft(Stock):
    """`scipy.fft.fft` or `ifft` of each row. If it is centred, frequency zero lies in the middle of the spectrum."""

    inverse: bool = False
    centred: bool = False

    def _make(self, name: str, inputs: Inputs, build: Build) -> _native.Operator:
        if build.backend == "cuda":
            load_from_pip("cufft")
        return super()._make(name, inputs, build)


@dataclass(frozen=True)
class Magnitude(Stock):
    """The absolute value."""


@dataclass(frozen=True)
class Power(Stock):
    """The square of the absolute value."""


@dataclass(frozen=True)
class Decibels(Stock):
    """`10 log10` of a power, or `20 log10` of an amplitude."""

    of: Literal["power", "amplitude"] = "power"
    floor: float | None = None


@dataclass(frozen=True)
class Average(Stock):
    """The mean of all frames so far, or an exponential one in which the newest has this weight."""

    weight: float | None = None


@dataclass(frozen=True)
class MeanOfRows(Stock):
    """`numpy.mean(block, axis=0)`."""


@dataclass(frozen=True)
class Peaks(Stock):
    """Lists the highest peaks of each row as (position, height)."""

    count: int
    neighbours: int = 1
    circular: bool = False
    interpolated: bool = False


@dataclass(frozen=True)
class Softmax(Stock):
    """`scipy.special.softmax` of each row."""


@dataclass(frozen=True)
class TopK(Stock):
    """Lists the largest values of each row as (index, value)."""

    count: int
