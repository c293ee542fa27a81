"""Writes what OpenCV, SciPy and Pillow give for each operator, to the safetensors file that is named.

`operators/references.rs` reads it. Its tensors are called CASE/EXAMPLE/input and CASE/EXAMPLE/expected, and
their first axis counts frames. The pictures are the photographs that come with scikit-image.
"""

import sys
from collections.abc import Callable, Iterable
from functools import partial

import cv2
import numpy as np
from numpy import ndarray
from PIL import Image
from safetensors.numpy import save_file
from scipy import fft, ndimage, signal, special
from skimage import data

TENSORS: dict[str, ndarray] = {}
RANDOM = np.random.default_rng(1)

PHOTOS = [data.chelsea(), data.coffee()[:397, :599], data.astronaut()[100:231, 180:277]]
COLOUR = [*PHOTOS, PHOTOS[0][150:153, 200:205], PHOTOS[1][200:201, 300:301]]
GREY = [data.coins()[:, :383], data.page()[:, 3:], data.camera()[200:203, 300:302]]
FLOATS = [picture.astype(np.float32) for picture in COLOUR]
DEEP = [picture.astype(np.uint16) * 257 for picture in GREY]
EVEN = [photo[: len(photo) // 2 * 2, : photo.shape[1] // 2 * 2] for photo in [*PHOTOS, COLOUR[3]]]

BORDERS = {
    "clamp": cv2.BORDER_REPLICATE,
    "constant": cv2.BORDER_CONSTANT,
    "mirror": cv2.BORDER_REFLECT_101,
    "wrap": cv2.BORDER_WRAP,
}

Function = Callable[[ndarray], ndarray]


def stream(case: str, examples: Iterable[ndarray], function: Function) -> None:
    """Each example is a run of frames, and so is what the function gives."""
    for number, frames in enumerate(examples):
        expected = np.ascontiguousarray(function(frames))
        if np.iscomplexobj(expected):
            expected = np.stack([expected.real, expected.imag], axis=-1)
        TENSORS[f"{case}/{number}/input"] = np.ascontiguousarray(frames)
        TENSORS[f"{case}/{number}/expected"] = expected.astype(np.float32)


def each(case: str, examples: Iterable[ndarray], function: Function) -> None:
    """Each example is one frame."""
    frames = (example[None] for example in examples)
    stream(case, frames, lambda run: function(np.ascontiguousarray(run[0]))[None])


def decode(luma_weights: list[float], is_full: bool, yuv: ndarray) -> ndarray:
    """Inverts the matrix that defines the encoding, since OpenCV has only BT.601 for these layouts."""
    luma = np.array(luma_weights)
    chroma = [(np.eye(3)[part] - luma) / (2 - 2 * luma[part]) for part in (2, 0)]
    spans = np.array([255, 255, 255] if is_full else [219, 224, 224]) / 255
    matrix = np.linalg.inv(np.array([luma, *chroma]) * spans[:, None])
    offset = matrix @ [0 if is_full else 16, 128, 128]
    return cv2.transform(yuv.astype(np.float64), np.c_[matrix, -offset]).round().clip(0, 255)


def planes(i420: ndarray) -> tuple[ndarray, ndarray]:
    """The luma, and the pairs of U and V."""
    height, width = len(i420) * 2 // 3, i420.shape[1]
    return i420[:height], i420[height:].reshape(2, height // 2, width // 2).transpose(1, 2, 0)


def to_nv12(i420: ndarray) -> ndarray:
    luma, chroma = planes(i420)
    return np.r_[luma, chroma.reshape(-1, luma.shape[1])]


def decode_i420(luma_weights: list[float], is_full: bool, i420: ndarray) -> ndarray:
    luma, chroma = planes(i420)
    return decode(luma_weights, is_full, np.dstack([luma, chroma.repeat(2, 0).repeat(2, 1)]))


def demosaic(code: int, mosaic: ndarray) -> ndarray:
    return cv2.cvtColor(np.pad(mosaic, 2, "reflect"), code)[2:-2, 2:-2]


def colours() -> None:
    i420 = [cv2.cvtColor(photo, cv2.COLOR_RGB2YUV_I420) for photo in EVEN]
    yuyv = [cv2.cvtColor(photo[1:], cv2.COLOR_RGB2YUV_YUYV) for photo in EVEN]
    each("i420", i420, partial(cv2.cvtColor, code=cv2.COLOR_YUV2RGB_I420))
    each("nv12", map(to_nv12, i420), partial(cv2.cvtColor, code=cv2.COLOR_YUV2RGB_NV12))
    each("yuyv", yuyv, partial(cv2.cvtColor, code=cv2.COLOR_YUV2RGB_YUYV))
    each("bt601_full", i420, partial(decode_i420, [0.299, 0.587, 0.114], True))
    each("bt709_full", i420, partial(decode_i420, [0.2126, 0.7152, 0.0722], True))
    each("bt709_limited", i420, partial(decode_i420, [0.2126, 0.7152, 0.0722], False))
    for pattern in ["RGGB", "GRBG", "GBRG", "BGGR"]:
        code = getattr(cv2, f"COLOR_Bayer{pattern}2RGB")
        each(f"bayer_{pattern.lower()}", GREY, partial(demosaic, code))
    each("bayer_deep", DEEP, partial(demosaic, cv2.COLOR_BayerRGGB2RGB))
    each("grey", COLOUR, partial(cv2.cvtColor, code=cv2.COLOR_RGB2GRAY))
    each("bgr", COLOUR, partial(cv2.cvtColor, code=cv2.COLOR_RGB2BGR))
    each("grey_to_rgb", GREY, partial(cv2.cvtColor, code=cv2.COLOR_GRAY2RGB))
    each("to_planes", COLOUR, lambda it: it.transpose(2, 0, 1))
    each("from_planes", [it.transpose(2, 0, 1) for it in COLOUR], lambda it: cv2.merge(list(it)))


def pillow(size: tuple[int, int], how: Image.Resampling, picture: ndarray) -> ndarray:
    channels = picture.transpose(2, 0, 1)
    return np.dstack([Image.fromarray(it.copy()).resize(size, how) for it in channels])


def letterbox(picture: ndarray) -> ndarray:
    height, width = picture.shape[:2]
    scale = min(161 / height, 192 / width)
    size = round(width * scale), round(height * scale)
    across, down = 192 - size[0], 161 - size[1]
    margins = down // 2, down - down // 2, across // 2, across - across // 2
    return cv2.copyMakeBorder(cv2.resize(picture, size), *margins, cv2.BORDER_CONSTANT, None, [114] * 3)


def pad(border: int, picture: ndarray) -> ndarray:
    return cv2.copyMakeBorder(picture, 1, 8, 7, 0, border, None, [9] * 3)


def geometry() -> None:
    each("crop", PHOTOS, lambda it: it[7:108, 3:58])
    each("crop_centre", GREY[:2], lambda it: it[(len(it) - 100) // 2 :, (it.shape[1] - 51) // 2 :][:100, :51])
    for name, border in BORDERS.items():
        each(f"pad_{name}", COLOUR, partial(pad, border))
    each("flip_left_right", COLOUR, partial(cv2.flip, flipCode=1))
    each("flip_upside_down", GREY, partial(cv2.flip, flipCode=0))
    each("rotate_90", COLOUR, partial(cv2.rotate, rotateCode=cv2.ROTATE_90_CLOCKWISE))
    each("rotate_180", COLOUR, partial(cv2.rotate, rotateCode=cv2.ROTATE_180))
    each("rotate_-90", GREY, partial(cv2.rotate, rotateCode=cv2.ROTATE_90_COUNTERCLOCKWISE))

    for name, size in {"small": (83, 61), "large": (701, 433)}.items():
        each(f"nearest_{name}", COLOUR, partial(cv2.resize, dsize=size, interpolation=cv2.INTER_NEAREST_EXACT))
        each(f"bilinear_{name}", COLOUR, partial(cv2.resize, dsize=size))
        each(f"area_{name}", COLOUR, partial(cv2.resize, dsize=size, interpolation=cv2.INTER_AREA))
        each(f"cubic_{name}", FLOATS, partial(pillow, size, Image.Resampling.BICUBIC))
    each("letterbox", COLOUR, letterbox)

    turn = cv2.getRotationMatrix2D((60, 45), 27, 1)
    each("warp_rotation", COLOUR, partial(cv2.warpAffine, M=turn, dsize=(201, 151)))
    shear = np.array([[0.5, 0.25, -3.125], [0, 2, 1.25]])
    nearest = partial(cv2.warpAffine, M=shear, dsize=(201, 151), flags=cv2.INTER_NEAREST)
    each("warp_nearest", GREY, partial(nearest, borderMode=cv2.BORDER_REPLICATE))
    camera = np.array([[150.0, 0, 100], [0, 150, 75], [0, 0, 1]])
    distortion = np.array([0.3, -0.1, 0.01, 0.02])
    lens, _ = cv2.initUndistortRectifyMap(camera, distortion, np.eye(3), camera, (201, 151), cv2.CV_32FC2)
    TENSORS["lens"] = lens
    each("remap", COLOUR, lambda it: cv2.remap(it, lens[..., 0].copy(), lens[..., 1].copy(), cv2.INTER_LINEAR))


def sobel(dx: int, dy: int, picture: ndarray) -> ndarray:
    return cv2.Sobel(picture, cv2.CV_32F, dx, dy)


def convolve(weights: ndarray, mode: str, picture: ndarray) -> ndarray:
    return ndimage.convolve(picture, weights[..., None], mode=mode, cval=9)


def filters() -> None:
    small, large = RANDOM.normal(size=(3, 4)), RANDOM.normal(size=(9, 7))
    TENSORS["small_weights"], TENSORS["large_weights"] = small.astype(np.float32), large.astype(np.float32)
    for name, mode in {"clamp": "nearest", "constant": "constant", "mirror": "mirror", "wrap": "wrap"}.items():
        each(f"convolve_{name}", FLOATS, partial(convolve, small, mode))
        each(f"separable_{name}", FLOATS, partial(convolve, np.outer([1, -2, 4], [3, 0, 1, 2]), mode))
    each("convolve_large", FLOATS, partial(convolve, large, "mirror"))
    each("sharpen", GREY, lambda it: cv2.filter2D(it, -1, np.array([[0.0, -1, 0], [-1, 5, -1], [0, -1, 0]])))
    each("gaussian", COLOUR, partial(cv2.GaussianBlur, ksize=(5, 5), sigmaX=1.2))
    each("gaussian_wide", FLOATS, partial(ndimage.gaussian_filter, sigma=7.0, mode="mirror", axes=(0, 1)))
    each("sobel_x", COLOUR, partial(sobel, 1, 0))
    each("sobel_y", GREY, partial(sobel, 0, 1))
    each("sobel_magnitude", GREY, lambda it: np.hypot(sobel(1, 0, it), sobel(0, 1, it)))
    each("median", COLOUR, partial(cv2.medianBlur, ksize=3))
    for name, shape in {"rectangle": cv2.MORPH_RECT, "cross": cv2.MORPH_CROSS, "ellipse": cv2.MORPH_ELLIPSE}.items():
        each(f"erode_{name}", COLOUR, partial(cv2.erode, kernel=cv2.getStructuringElement(shape, (5, 3))))
        each(f"dilate_{name}", GREY, partial(cv2.dilate, kernel=cv2.getStructuringElement(shape, (9, 13))))


def threshold(kind: int, picture: ndarray) -> ndarray:
    return cv2.threshold(picture, 100.5, 200, kind)[1]


def histogram(bins: int, span: list[float], picture: ndarray) -> ndarray:
    return np.array([cv2.calcHist([it], [0], None, [bins], span).ravel() for it in cv2.split(picture)])


def statistics(picture: ndarray) -> ndarray:
    extremes = [cv2.minMaxLoc(channel)[:2] for channel in cv2.split(picture)]
    return np.hstack([extremes, *cv2.meanStdDev(picture)])


def draw(boxes: ndarray, picture: ndarray) -> ndarray:
    picture = picture.copy()
    for left, top, right, bottom in boxes.round().astype(int).tolist():
        for inset in range(3):
            if min(right - left, bottom - top) > 2 * inset:
                corners = (left + inset, top + inset), (right - 1 - inset, bottom - 1 - inset)
                cv2.rectangle(picture, *corners, (255, 0, 9))
    return picture


def levels() -> None:
    mean, deviation = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    each("normalise", COLOUR, lambda it: (it / 255 - mean) / deviation)
    each("convert", FLOATS, lambda it: cv2.addWeighted(it, 1.5, it, 0, -40, dtype=cv2.CV_8U))
    for kind in ["BINARY", "BINARY_INV", "TRUNC", "TOZERO", "TOZERO_INV"]:
        each(f"threshold_{kind.lower()}", GREY, partial(threshold, getattr(cv2, f"THRESH_{kind}")))
    each("histogram", COLOUR, partial(histogram, 256, [0, 256]))
    each("histogram_part", DEEP, partial(histogram, 7, [5000, 50000]))
    each("equalise", [*GREY, np.full((3, 3), 7, np.uint8)], cv2.equalizeHist)
    each("statistics", COLOUR, statistics)
    each("blend", COLOUR, lambda it: cv2.addWeighted(it, 0.7, cv2.flip(it, 1), 0.3, 0))
    corners = RANDOM.uniform(-20, 300, (70, 2))
    TENSORS["boxes"] = np.c_[corners, corners + RANDOM.uniform(-5, 90, (70, 2))].astype(np.float32)
    each("draw_boxes", COLOUR, partial(draw, TENSORS["boxes"]))


def noise(*shape: int) -> ndarray:
    return RANDOM.normal(size=shape).astype(np.float32)


def complex_noise(*shape: int) -> ndarray:
    return noise(*shape) + 1j * noise(*shape)


def unbroken(function: Function, blocks: ndarray) -> ndarray:
    """Treats the blocks as one stream."""
    return np.array(np.split(function(np.concatenate(list(blocks), axis=-1)), len(blocks), axis=-1))


def window(name: str, is_periodic: bool, block: ndarray) -> ndarray:
    return block * signal.get_window(name, block.shape[-1], is_periodic)


def listed(places: ndarray, row: ndarray) -> ndarray:
    best = places[np.argsort(-row[places], kind="stable")][:5]
    return np.c_[best, row[best]]


def signals() -> None:
    real = [noise(1001), noise(64), noise(7), noise(1)]
    rows = [complex_noise(3, 1024), complex_noise(2, 1009), complex_noise(5, 15), complex_noise(1, 1)]
    for name in ["hann", "hamming", "blackman", "blackmanharris", "flattop"]:
        each(f"window_{name}", real, partial(window, name, True))
    each("window_symmetric", rows, partial(window, "hann", False))

    TENSORS["taps"] = noise(12)
    stream("fir", [noise(3, 101), noise(9, 5)], partial(unbroken, partial(signal.lfilter, TENSORS["taps"], 1)))
    runs = [complex_noise(4, 2, 333), complex_noise(30, 1, 9)]
    stream("low_pass", runs, partial(unbroken, partial(signal.lfilter, signal.firwin(64, 0.11, fs=1), 1)))
    stream("decimate", runs, partial(unbroken, partial(signal.decimate, q=3, ftype="fir", zero_phase=False)))
    mix = partial(unbroken, lambda it: it * np.exp(2j * np.pi * -0.123456789 * np.arange(it.shape[-1])))
    stream("mixer", [*runs, complex_noise(5, 1, 100001)], mix)

    each("fft", rows, fft.fft)
    each("fft_real", real, fft.fft)
    each("fft_centred", rows, lambda it: fft.fftshift(fft.fft(it), -1))
    each("ifft", rows, fft.ifft)
    each("ifft_centred", rows, lambda it: fft.ifft(fft.ifftshift(it, -1)))
    each("magnitude", rows, np.abs)
    each("power", rows, lambda it: np.abs(it) ** 2)
    each("decibels_amplitude", rows, lambda it: np.maximum(20 * np.log10(np.abs(it)), -10))
    each("decibels_power", real, lambda it: 10 * np.log10(np.abs(it)))

    stream("cumulative", [noise(9, 33)], lambda it: it.cumsum(0) / np.arange(1, 10)[:, None])
    stream("exponential", [noise(9, 33)], lambda it: signal.lfilter([0.2], [1, -0.8], it, 0, 0.8 * it[:1])[0])
    each("mean_of_rows", [noise(37, 129), noise(1, 3)], partial(np.mean, axis=0))
    each("peaks", real[:2], lambda it: listed(signal.find_peaks(it)[0], it))
    each("peaks_circular", real[:2], lambda it: listed(signal.argrelmax(it, order=4, mode="wrap")[0], it))
    each("softmax", [noise(3, 1000) * 5, noise(2, 7) + 500, noise(1, 1)], partial(special.softmax, axis=-1))
    scores = [noise(3, 1000), noise(2, 50257), noise(4, 9).round()]
    each("top_k", scores, lambda it: np.array([listed(np.arange(len(row)), row) for row in it]))


for group in [colours, geometry, filters, levels, signals]:
    group()
save_file(TENSORS, sys.argv[1])
