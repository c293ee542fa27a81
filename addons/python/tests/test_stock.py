"""Each stock operator is there, and is given its parameters. `hsdk-ops` compares them with OpenCV and SciPy."""

import re
from pathlib import Path

import hsdk
import numpy as np
import pytest
from kit import apply, line_of, noise, pipeline, raises

RGB = noise((6, 8, 3), np.uint8, 0, 255)
GREY = RGB[..., 0].copy()
ROW = noise(16)
RED = np.uint8([[63, 63], [63, 63], [102, 240]])
WINDOWS = np.lib.stride_tricks.sliding_window_view(np.pad(GREY, 1, "edge"), (3, 3))
MAP = np.stack(np.meshgrid(np.arange(1, 4), np.arange(2)), -1)
SCORES = np.exp(ROW) / np.exp(ROW).sum()
PEAKS = np.float32([0, 2, 0, 5, 1])
STEADY = np.ones(512, np.float32)

CASES = [
    (hsdk.Nv12ToRgb("bt709"), RED, np.full((2, 2, 3), [255, 1, 0])),
    (hsdk.I420ToRgb("bt709", "limited"), RED, np.full((2, 2, 3), [255, 1, 0])),
    (hsdk.YuyvToRgb("bt601", "full"), np.uint8([[[76, 85], [76, 255]]]), np.full((1, 2, 3), [254, 0, 0])),
    (hsdk.BayerToRgb("grbg"), np.tile(np.uint8([[2, 1], [3, 2]]), (2, 2)), np.full((4, 4, 3), [1, 2, 3])),
    (hsdk.RgbToGrey(), RGB.astype("f4"), RGB @ [0.299, 0.587, 0.114]),
    (hsdk.PickChannels([2, 0]), RGB, RGB[..., [2, 0]]),
    (hsdk.ToPlanes(), RGB.astype("i8"), RGB.transpose(2, 0, 1)),
    (hsdk.FromPlanes(), RGB, RGB.transpose(1, 2, 0)),
    (hsdk.Crop((2, 3), corner=(1, 4)), RGB, RGB[1:3, 4:7]),
    (hsdk.Crop((2, 4)), GREY, GREY[2:4, 2:6]),
    (hsdk.Pad((1, 0), (0, 2), 9), GREY, np.pad(GREY, [(1, 0), (0, 2)], constant_values=9)),
    (hsdk.Pad((1, 0), (0, 2), "wrap"), GREY, np.pad(GREY, [(1, 0), (0, 2)], "wrap")),
    (hsdk.Flip("left_right"), RGB, RGB[:, ::-1]),
    (hsdk.Flip("upside_down"), RGB, RGB[::-1]),
    (hsdk.Rotate(90), RGB, np.rot90(RGB, -1)),
    (hsdk.Resize((12, 8), "nearest"), RGB, RGB.repeat(2, 0)),
    (hsdk.Resize((3, 4), "area"), GREY.astype("f4"), GREY.reshape(3, 2, 4, 2).mean((1, 3))),
    (hsdk.Letterbox((8, 8), fill=114), GREY, np.pad(GREY, [(1, 1), (0, 0)], constant_values=114)),
    (hsdk.Warp(np.array([[1, 0, 2], [0, 1, 0]]), (6, 10), border=5), GREY, np.pad(GREY, [(0, 0), (2, 0)], constant_values=5)),
    (hsdk.Remap(MAP), GREY, GREY[:2, 1:4]),
    (hsdk.Convert(np.uint8, 100, 1), ROW, np.clip(np.round(ROW * 100 + 1), 0, 255)),
    (hsdk.Normalise([0.5], [0.25]), RGB, (RGB / 255 - 0.5) / 0.25),
    (hsdk.Convolve([[0, 0, 1]], "wrap"), GREY, np.roll(GREY, 1, 1)),
    (hsdk.ConvolveSeparable([1, 0, 0], [1], "wrap"), GREY, np.roll(GREY, -1, 0)),
    (hsdk.Gaussian(1e6, 3, "clamp"), GREY.astype("f4"), WINDOWS.mean((2, 3))),
    (hsdk.Sobel("x", "clamp"), GREY, (WINDOWS * np.outer([1, 2, 1], [-1, 0, 1])).sum((2, 3))),
    (hsdk.Median3(), GREY, np.median(WINDOWS, (2, 3))),
    (hsdk.Erode(), GREY, WINDOWS.min((2, 3))),
    (hsdk.Dilate((1, 3), "cross"), GREY, WINDOWS[:, :, 1].max(2)),
    (hsdk.Threshold(100, 7), GREY, (GREY > 100) * 7),
    (hsdk.Threshold(hsdk.Param(100), kind="truncate"), RGB[None], np.minimum(RGB, 100)[None]),
    (hsdk.Histogram(4), GREY, [np.bincount(GREY.ravel() // 64)]),
    (hsdk.Equalise(), np.uint8([[3, 4]]), [[0, 255]]),
    (hsdk.Statistics(), GREY, [[GREY.min(), GREY.max(), GREY.mean(), GREY.std()]]),
    (hsdk.Window("hamming", symmetric=True), ROW, ROW * np.hamming(16)),
    (hsdk.Fir([1, 2, 3], step=2), ROW, np.convolve(ROW, [1, 2, 3])[:16:2]),
    (hsdk.LowPass(1, 0.25), ROW, ROW),
    (hsdk.Mixer(0.25), ROW, ROW * 1j ** np.arange(16)),
    (hsdk.Fft(centred=True), ROW, np.fft.fftshift(np.fft.fft(ROW))),
    (hsdk.Fft(inverse=True), ROW * 1j, np.fft.ifft(ROW * 1j)),
    (hsdk.Magnitude(), ROW * 1j, abs(ROW)),
    (hsdk.Power(), ROW, ROW**2),
    (hsdk.Decibels("amplitude", floor=0), ROW, np.maximum(20 * np.log10(abs(ROW)), 0)),
    (hsdk.Average(0.5), ROW, ROW),
    (hsdk.MeanOfRows(), ROW.reshape(2, 8), ROW.reshape(2, 8).mean(0)),
    (hsdk.Peaks(2), PEAKS, [[3, 5], [1, 2]]),
    (hsdk.Softmax(), ROW[None], SCORES[None]),
    (hsdk.TopK(1), ROW, [[ROW.argmax(), ROW.max()]]),
    (hsdk.Reshape((2, 2, 4)), ROW, ROW.reshape(2, 2, 4)),
    (hsdk.Duplicate(), ROW, ROW),
    (hsdk.Download(), ROW, ROW),
]


@pytest.mark.parametrize(("stage", "frame", "expected"), CASES, ids=[type(it[0]).__name__ for it in CASES])
def test_its_result(stage, frame, expected):
    result = apply(frame, stage)
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(result, expected, 1e-4, 1e-4)


def test_a_decimator_keeps_the_level():
    result = apply(STEADY, hsdk.Decimate(4))
    assert len(result) == 128
    assert result[-1] == pytest.approx(1)


def test_those_with_two_inputs():
    graph = hsdk.Graph()
    picture, boxes = graph.inlet("picture", (4, 4), np.uint8), graph.inlet("boxes", (1, 4), np.float32)
    draw, blend, sink = graph.add("draw", hsdk.DrawBoxes([100])), graph.add("blend", hsdk.Blend(0.25)), graph.outlet("sink")
    graph.connect(picture, draw["picture"])
    graph.connect(boxes, draw["boxes"])
    graph.connect(picture, blend["base"])
    graph.connect(draw, blend["overlay"])
    graph.connect(blend, sink)
    graph.cuda_graph("work", draw, blend, branching=True)
    with graph.start():
        picture.send(np.zeros((4, 4), np.uint8))
        boxes.send(np.float32([[0, 0, 3, 3]]))
        assert sink.receive().numpy()[1].tolist() == [25, 0, 25, 0]


def test_a_recording_replays(tmp_path):
    graph = hsdk.Graph()
    graph.chain(graph.add("source", hsdk.Source([RGB, RGB + 1], hsdk.Tensor(RGB.shape, RGB.dtype))), "record")
    graph.add("record", hsdk.Record(tmp_path / "take.mcap"))
    graph.run()

    graph = hsdk.Graph()
    graph.chain(graph.add("replay", hsdk.Replay(tmp_path / "take.mcap", full_speed=True)), sink := graph.outlet("sink"))
    with graph.start():
        np.testing.assert_array_equal(np.array(list(sink)), np.array([RGB, RGB + 1]), strict=True)


def test_none_is_missing():
    sources = list((Path(__file__).parents[2] / "ops" / "src").rglob("*.rs"))
    if not sources:
        pytest.skip("needs the source of hsdk-ops")
    names = {
        name
        for it in sources
        for name in re.findall(r"^#\[operator.*?^pub struct (\w+)", it.read_text(), re.MULTILINE | re.DOTALL)
    }
    assert len(names) > 35
    assert names <= set(hsdk.__all__)


@pytest.mark.parametrize(
    ("stage", "frame", "code", "cause"),
    [
        (hsdk.Crop((9, 9)), GREY, 114, "does not lie within"),
        (hsdk.Crop((1, 1)), ROW, 114, "a picture is"),
        (hsdk.Flip("left_right"), ROW, 114, "a picture is"),
        (hsdk.Window(), RGB.astype("f4"), 114, "a block is"),
        (hsdk.Resize((-1, 2)), GREY, 114, "its `size`"),
        (hsdk.Resize((2, 2), "best"), GREY, 114, "'bilinear'"),
        (hsdk.Letterbox((2, 2), fill=300), GREY, 114, "cannot hold 300"),
        (hsdk.Resize((2, 2)), GREY.astype("f8"), 101, "not float64"),
        (hsdk.RgbToGrey(), RGB[..., :2], 101, "[6, 8, 2]"),
        (hsdk.Upload(), GREY, 101, "device memory"),
    ],
)
def test_what_makes_no_sense_is_refused_by_name(stage, frame, code, cause):
    with raises(code, "stage0", cause) as error:
        pipeline(frame.shape, frame.dtype, stage)[0].compile()
    assert line_of(error).startswith(("members = ", "graph.chain("))
