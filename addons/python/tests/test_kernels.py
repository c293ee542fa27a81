"""A function gives the same on symbolic arrays as on NumPy's."""

import math
import sys

import hsdk
import numpy as np
import pytest
from kit import apply, line_of, noise, pipeline, raises, run

TABLE = noise((7,))
MATRIX = noise((7, 3))

OF_FLOATS = [
    lambda x: (x * 2 + 3 - x / 7) * -x,
    lambda x: np.sqrt(abs(x)) + np.exp(x) * np.tanh(x) - np.arctan2(x, 2) + np.hypot(x, 1),
    lambda x: x**2 + x**3 + abs(x) ** 0.5 + abs(x) ** 1.3 + 2**x + x**0,
    lambda x: np.stack([x // 0.75, x % 0.75, x % -1.5, np.fmod(x, 1.5), np.floor(x), np.round(x), np.sign(x)]),
    lambda x: np.where((x > 0) & ~(x >= 2) | (x == x[0, 0]), x, 0.5),
    lambda x: np.clip(x, -1, 2) + np.maximum(x, TABLE) + np.minimum(0, x),
    lambda x: np.stack([np.maximum(np.log(x), 0), np.minimum(1, np.log(x)), np.fmax(np.log(x), 0)]),
    lambda x: np.stack([np.isnan(np.log(x)), np.isinf(1 / np.floor(x)), np.isfinite(np.log(x))], axis=-1),
    lambda x: x[1:, ::2] - x[:-1, ::-2],
    lambda x: (x + 1)[1:4][::-1, 2:][1],
    lambda x: x.T[None, ..., None] * 2,
    lambda x: x[-1] + x[:, 0, None] + x[2, 3],
    lambda x: x[[0, 4, -1]][:, np.array([[1, 2], [6, 0]])],
    lambda x: x.reshape(5, 1, 7)[[0, 1], :, [2, 3]],
    lambda x: (x * 2).reshape(7, -1).ravel()[3:],
    lambda x: np.concatenate([x, x[:, :1], np.flip(x, 1)], axis=1),
    lambda x: np.roll(x, 2, axis=1) + np.roll(x, -3),
    lambda x: x - x.mean(axis=1, keepdims=True) + x.sum() + np.max(x, axis=0) - x.min(),
    lambda x: np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True),
    lambda x: x.std(axis=0) + x.var(ddof=1),
    lambda x: x.sum(),
    lambda x: x.argmax(axis=1) + x.argmin(),
    lambda x: x[0][x[0].argmax()],
    lambda x: np.stack([(x > 3).any(axis=1), (x > -3).all(axis=1)]),
    lambda x: (x > 0).sum(axis=0),
    lambda x: x.cumsum(axis=0) + x.cumsum(axis=1) + x.cumsum()[-1],
    lambda x: x @ MATRIX + (x @ TABLE)[:, None],
    lambda x: np.exp(1j * x) * (x + 2j).conj() / (1 + 1j),
    lambda x: abs(x + 1j) + np.angle(x - 2j) + (x * 1j).imag + (x * 1j).sum().imag,
    lambda x: x.astype(np.int16).astype(np.float64) * 0.1,
    lambda x: sum(x * np.float32(it) for it in range(600)),
    lambda x: x.reshape(5, 7, 1, 1)[:, [0, 1], ..., [0, 0], :],
    lambda x: np.roll(x, (1, -2), (0, 1)) + np.clip(x, a_min=0, a_max=1) + np.round(x, 2),
    lambda x: np.moveaxis(np.expand_dims(x, (0, -1)), 1, -1).swapaxes(0, 1).copy(),
    lambda x: np.transpose(x[None], axes=(2, 0, 1)) ** np.float32(2),
    lambda x: x,
    lambda x: np.zeros_like(x) + TABLE,
]

OF_INTEGERS = [
    lambda x: np.stack([x // 3, x % 3, x // -4, x % -4, -x, abs(x), x**3, np.sign(x)]),
    lambda x: (x << 3 | 5) ^ (x >> 1) & ~x,
    lambda x: x.astype(np.uint8) * 7 + 200,
    lambda x: x.sum(axis=0) + x.cumsum(axis=1),
    lambda x: x[x % 5, np.clip(x, 0, 6)],
    lambda x: x + x.astype(np.uint8),
    lambda x: np.stack([x.astype(np.uint8) * np.int32(200), np.int32(200) + x.astype(np.uint8), x ** np.int32(3)]),
    lambda x: (x.astype(np.uint8) * [90, 2, 3, 4, 5, 6, 7]).astype(np.int64).sum(axis=np.int64(0)),
]


@pytest.mark.parametrize("region", [True, False])
@pytest.mark.parametrize(("function", "dtype"), [(it, "f4") for it in OF_FLOATS] + [(it, "i2") for it in OF_INTEGERS])
def test_it_agrees_with_numpy(function, dtype, region):
    frame = noise((5, 7), dtype, *((-4, 4) if dtype == "f4" else (-99, 99)))
    with np.errstate(all="ignore"):
        expected = np.asarray(function(frame))
    expected = expected.astype(np.uint8) if expected.dtype == bool else expected
    np.testing.assert_allclose(apply(frame, hsdk.Map(function), region=region), expected, 2e-5, 2e-5, strict=True)


def test_a_python_float_makes_singles_of_integers():
    pixels = np.array([0, 51, 255], np.uint8)
    np.testing.assert_array_equal(apply(pixels, hsdk.Map(lambda x: x / 255)), pixels / np.float32(255), strict=True)


@pytest.mark.parametrize(("border", "mode"), [("clamp", "edge"), ("mirror", "reflect"), ("wrap", "wrap"), (0, "constant")])
def test_any_index_is_read_under_a_border(border, mode):
    def shifted(picture):
        y, x = hsdk.indices(picture.shape[:2])
        return (picture * 2).border(border)[y - 2, x + 3]

    picture = noise((5, 7, 3))
    expected = np.pad(picture * 2, [(2, 0), (0, 3), (0, 0)], mode)[:5, 3:]
    np.testing.assert_array_equal(apply(picture, hsdk.Map(shifted)), expected)


def test_an_index_that_is_sure_to_lie_inside_needs_no_border():
    def enlarged(picture):
        y, x = hsdk.indices((10, 14))
        return hsdk.constant(np.arange(256, 0, -1))[picture[y // 2, (x // 2 - 1) % 7]]

    picture = noise((5, 7), np.uint8, 0, 255)
    expected = 256 - np.roll(picture, 1, 1).repeat(2, 0).repeat(2, 1).astype(int)
    np.testing.assert_array_equal(apply(picture, hsdk.Map(enlarged)), expected)


@pytest.mark.parametrize("part", [slice(None), slice(0, 4)])
def test_one_that_may_not_is_refused(part):
    graph, _, _ = pipeline((8,), np.float32, hsdk.Map(lambda x: x[part][hsdk.indices(x[part].shape)[0] + 1]))
    with raises(302, "`stage0`", 'x.border("clamp")'):
        graph.start()


def test_a_fold_carries_a_state_for_each_element():
    def filtered(x):
        [i], taps, x = hsdk.indices(x.shape), hsdk.constant(TABLE), x.border(0)
        total, is_big = hsdk.fold(range(7), (0, False), lambda it, k: (it[0] + taps[k] * x[i - k], it[1] | (x[i - k] > 3.9)))
        return hsdk.where(is_big, 0, total) + hsdk.fold(
            range(9, 0, -3), 0, lambda it, a: hsdk.fold(range(2), it, lambda it, b: it + a * b)
        )

    signal = noise(100)
    is_big = np.convolve(signal > 3.9, np.ones(7))[:100] > 0
    assert is_big.any()
    np.testing.assert_allclose(
        apply(signal, hsdk.Map(filtered)), np.where(is_big, 0, np.convolve(signal, TABLE)[:100]) + 18, 1e-5, 1e-5
    )


def test_a_histogram_leaves_out_what_has_no_bin():
    counts = apply(np.array([0, 17, 18, 255, 40], np.uint8), hsdk.Map(lambda x: hsdk.histogram(x >> 4, 3)))
    assert counts.tolist() == [1, 2, 1]


def test_state_lasts_and_a_parameter_changes():
    total, gain = hsdk.State(np.zeros(2, np.float32)), hsdk.Param(1.0)

    def accumulate(x):
        before = total.value
        total.value += x * gain
        return total.value + before[::-1] * 100

    graph, source, sink = pipeline((2,), np.float32, hsdk.Map(accumulate))
    with graph.start():
        source.send(np.float32([1, 2]))
        assert sink.receive().numpy().tolist() == [1, 2]
        gain.set(3)
        source.send(np.float32([1, 2]))
        assert sink.receive().numpy().tolist() == [204, 108]


def test_functions_and_stock_operators_become_one_kernel():
    def blur(grey):
        y, x = hsdk.indices(grey.shape)
        return sum(grey.border("clamp")[y, x + it].astype(np.float32) for it in (-1, 0, 1))

    stages = hsdk.Map(lambda x: 255 - x), hsdk.RgbToGrey(), hsdk.Map(blur), hsdk.Threshold(300.0, 1)
    picture = noise((40, 50, 3), np.uint8, 0, 255)
    [fused], report = run([picture], *stages)
    [kernel] = report.region("work").kernels
    assert kernel.members == [f"stage{it}" for it in range(4)]
    assert "__global__" in kernel.source
    assert 0 < fused.mean() < 1
    np.testing.assert_array_equal(fused, apply(picture, *stages, fuse=False))


def test_a_function_gives_the_very_kernel_that_rust_does():
    def source(stage):
        return run([noise((9, 5))], stage)[1].region("work").kernels[0].source

    assert source(hsdk.Map(lambda x: x * x)) == source(hsdk.Power())


def test_no_python_runs_for_a_frame():
    calls = []
    graph, source, sink = pipeline((4,), np.float32, hsdk.Map(lambda x: calls.append(x.shape) or x + 1))
    interval = sys.getswitchinterval()
    with graph.start(profile="research") as session:
        # This thread keeps the GIL from here on, and the region must get through without it.
        sys.setswitchinterval(1000)
        try:
            source.send(noise(4))
            while True:
                try:
                    sink.receive(timeout=0)
                    break
                except TimeoutError:
                    pass
        finally:
            sys.setswitchinterval(interval)
        assert session.report.region("work").launches == 1
        assert calls == [(4,)]


def test_if_is_an_error_that_shows_the_cure():
    def relu(x):
        if x > 0:
            return x
        return 0

    with raises(114, "`stage0`", "hsdk.where(") as error:
        apply(noise(4), hsdk.Map(relu))
    assert line_of(error) == "if x > 0:"


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (lambda x: max(x, 0), "np.maximum"),
        (lambda x: math.sqrt(x[0]), "NumPy's functions"),
        (lambda x: TABLE[x.astype(int)], "hsdk.constant"),
        (lambda x: x[x > 0], "np.where"),
        (lambda x: np.sort(x), "np.sort"),
        (lambda x: x.astype(np.uint8) + 300, "cannot hold 300"),
        (lambda x: x + TABLE, "broadcast"),
        (lambda x: x[4], "beyond"),
        (lambda x: None, "returns nothing"),
        (lambda x: hsdk.fold(range(2), x, lambda it, _: it[::-1]), "inside it"),
        (lambda x: hsdk.fold(range(2), x, lambda it, _: setattr(hsdk.State(0), "value", 1) or it), "carry its value"),
        (lambda x: x.border(0)[-1:5], "np.arange(-1, 5)"),
    ],
)
def test_what_no_kernel_can_do_is_refused(function, cure):
    with raises(114, "`stage0`", cure):
        apply(noise(4), hsdk.Map(function))


def test_a_value_that_changes_under_a_kernel_is_an_error_at_the_end():
    gain = np.ones(4, np.float32)
    graph, _, _ = pipeline((4,), np.float32, hsdk.Map(lambda x: x * gain))
    with raises(306, "`stage0`", "hsdk.Param"), graph.start():
        gain[1] = 2
