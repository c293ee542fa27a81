"""The stock operators for pictures. Sizes and corners have the row first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ._dtypes import DType, name_of
from ._state import Param
from ._stock import Stock

Size: TypeAlias = tuple[int, int]
Border: TypeAlias = Literal["clamp", "mirror", "wrap"] | float
Matrix: TypeAlias = Literal["bt601", "bt709"]
Range: TypeAlias = Literal["limited", "full"]
Interpolation: TypeAlias = Literal["nearest", "bilinear", "area", "cubic"]
Footprint: TypeAlias = Literal["rectangle", "cross", "ellipse"]


@dataclass(frozen=True)
class Nv12ToRgb(Stock):
    """Takes bytes of the shape (height * 3 / 2, width)."""

    matrix: Matrix
    range: Range = "limited"


@dataclass(frozen=True)
class I420ToRgb(Stock):
    """Takes bytes of the shape (height * 3 / 2, width)."""

    matrix: Matrix
    range: Range = "limited"


@dataclass(frozen=True)
class YuyvToRgb(Stock):
    """Takes bytes of the shape (height, width, 2)."""

    matrix: Matrix
    range: Range = "limited"


@dataclass(frozen=True)
class BayerToRgb(Stock):
    """Bilinear demosaicing. The pattern is named as in V4L2."""

    pattern: Literal["rggb", "grbg", "gbrg", "bggr"]


@dataclass(frozen=True)
class RgbToGrey(Stock):
    """With BT.601 it is OpenCV's `COLOR_RGB2GRAY`."""

    matrix: Matrix = "bt601"


@dataclass(frozen=True)
class PickChannels(Stock):
    """Takes one to four channels, in this order."""

    channels: Sequence[int]


@dataclass(frozen=True)
class ToPlanes(Stock):
    """Turns (rows, columns, channels) into (channels, rows, columns)."""


@dataclass(frozen=True)
class FromPlanes(Stock):
    """Turns (channels, rows, columns) into (rows, columns, channels)."""


@dataclass(frozen=True)
class Crop(Stock):
    """The rectangle whose top left pixel is at the corner, or else the one in the middle."""

    size: Size
    corner: Size | None = None


@dataclass(frozen=True)
class Pad(Stock):
    """Adds so many rows (above, below) and columns (left, right)."""

    rows: Size
    columns: Size
    border: Border = 0


@dataclass(frozen=True)
class Flip(Stock):
    """Mirrors a picture."""

    direction: Literal["left_right", "upside_down"]


@dataclass(frozen=True)
class Rotate(Stock):
    """Turns a picture by a multiple of 90 degrees."""

    clockwise: int


@dataclass(frozen=True)
class Resize(Stock):
    """Stretches a picture to a size."""

    size: Size
    interpolation: Interpolation = "bilinear"


@dataclass(frozen=True)
class Letterbox(Stock):
    """Fits a picture into a size, in its own proportions, and fills the rest."""

    size: Size
    interpolation: Interpolation = "bilinear"
    fill: float = 0


@dataclass(frozen=True)
class Warp(Stock):
    """OpenCV's `warpAffine`, with a matrix of 2 x 3 from the input's (x, y) to the output's."""

    matrix: Any
    size: Size
    interpolation: Literal["nearest", "bilinear"] = "bilinear"
    border: Border = 0


@dataclass(frozen=True)
class Remap(Stock):
    """OpenCV's `remap`. The map is a NumPy array of (rows, columns, 2), with an x and a y of the input for each pixel."""

    map: Any
    interpolation: Literal["nearest", "bilinear"] = "bilinear"
    border: Border = 0


@dataclass(frozen=True)
class Convert(Stock):
    """Gives `x * scale + offset`, rounded and saturated."""

    dtype: DType
    scale: float = 1.0
    offset: float = 0.0

    @property
    def _dtype(self) -> str:
        return name_of(self.dtype)


@dataclass(frozen=True)
class Normalise(Stock):
    """torchvision's `ToTensor` and `Normalize`, by default with the statistics of ImageNet."""

    mean: Sequence[float] = (0.485, 0.456, 0.406)
    deviation: Sequence[float] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Convolve(Stock):
    """`scipy.ndimage.convolve`, with rows of weights."""

    weights: Any
    border: Border = "mirror"


@dataclass(frozen=True)
class ConvolveSeparable(Stock):
    """The same with a column and a row of weights."""

    down: Sequence[float]
    across: Sequence[float]
    border: Border = "mirror"


@dataclass(frozen=True)
class Gaussian(Stock):
    """OpenCV's `GaussianBlur`."""

    sigma: float
    size: int | None = None
    border: Border = "mirror"


@dataclass(frozen=True)
class Sobel(Stock):
    """OpenCV's `Sobel` of size 3, as `float32`."""

    result: Literal["x", "y", "magnitude"] = "magnitude"
    border: Border = "mirror"


@dataclass(frozen=True)
class Median3(Stock):
    """The median of 3 x 3 pixels."""


@dataclass(frozen=True)
class Erode(Stock):
    """The least value under the footprint."""

    size: Size = (3, 3)
    footprint: Footprint = "rectangle"


@dataclass(frozen=True)
class Dilate(Stock):
    """The greatest value under the footprint."""

    size: Size = (3, 3)
    footprint: Footprint = "rectangle"


@dataclass(frozen=True)
class Threshold(Stock):
    """OpenCV's `threshold`. Only the binary kinds use the value."""

    level: float | Param
    value: float = 255
    kind: Literal["binary", "binary_inverted", "truncate", "to_zero", "to_zero_inverted"] = "binary"


@dataclass(frozen=True)
class Blend(Stock):
    """Gives `base * (1 - opacity) + overlay * opacity`. Those are its two inputs."""

    opacity: float | Param
    _ports = ("base", "overlay")


@dataclass(frozen=True)
class Histogram(Stock):
    """OpenCV's `calcHist`, with a row for each channel."""

    bins: int = 256
    range: tuple[float, float] = (0, 256)


@dataclass(frozen=True)
class Equalise(Stock):
    """OpenCV's `equalizeHist`."""


@dataclass(frozen=True)
class Statistics(Stock):
    """Gives the minimum, maximum, mean and standard deviation of each channel."""


@dataclass(frozen=True)
class DrawBoxes(Stock):
    """Draws the rows (left, top, right, bottom) of its input `boxes` on its input `picture`."""

    colour: Sequence[float]
    thickness: int = 1
    _ports = ("picture", "boxes")
