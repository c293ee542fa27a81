"""Takes a case and its sizes. Prints for each what torch.compile takes in a CUDA Graph: samples in µs."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

SIDE = 640


def chain(x: Tensor, r: Tensor) -> Tensor:
    return (x * 1.5 + 0.25 + r).clamp(min=0)


def to_bytes(levels: Tensor) -> Tensor:
    return levels.clamp(0, 255).round().to(torch.uint8)


def neighbours(plane: Tensor) -> Callable[[int, int], Tensor]:
    height, width = plane.shape
    padded = functional.pad(plane[None], [1] * 4, mode="replicate")[0]
    return lambda dy, dx: padded.narrow(0, dy + 1, height).narrow(1, dx + 1, width)


def weigh(at: Callable[[int], Tensor]) -> Tensor:
    return at(-1) + 2 * at(0) + at(1)


def edges(rgb: Tensor) -> Tensor:
    luma = neighbours(0.299 * rgb[..., 0] + 0.587 * rgb[..., 1] + 0.114 * rgb[..., 2])
    smooth = neighbours(weigh(lambda dy: weigh(lambda dx: luma(dy, dx))) * 0.0625)
    across = weigh(lambda dy: smooth(dy, 1)) - weigh(lambda dy: smooth(dy, -1))
    down = weigh(lambda dx: smooth(1, dx)) - weigh(lambda dx: smooth(-1, dx))
    return to_bytes((across * across + down * down).sqrt())


def preprocess(luma: Tensor, chroma: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    height, width = luma.shape
    light = 1.164 * (luma - 16.0)
    repeated = (chroma - 128.0).view(height // 2, 1, width // 2, 1, 2).expand(-1, 2, -1, 2, -1)
    u, v = (repeated[..., part].reshape(height, width) for part in range(2))
    colours = [light + 1.793 * v, light - 0.213 * u - 0.533 * v, light + 2.112 * u]
    rgb = torch.stack(colours).clamp(0, 255).round()
    rows = height * SIDE // width
    picture = functional.interpolate(rgb[None], size=(rows, SIDE), mode="bilinear")[0]
    margin = (SIDE - rows) // 2
    square = functional.pad(picture, [0, 0, margin, margin], value=114.0)
    return ((square - mean) * scale).half()


def exposure(raw: Tensor, gain: Tensor) -> Tensor:
    levels = to_bytes(raw * gain)
    gain *= 0.9 + 11.8 / levels.float().mean().clamp(min=1)
    return levels


def inputs(case: str, size: int) -> list[Tensor]:
    if case == "chain":
        return [2 * torch.rand(size) - 1 for _ in range(2)]
    height = 9 * math.isqrt(size // 144)
    width = size // height
    if case == "edges":
        return [torch.randint(128, (height, width, 3), dtype=torch.uint8)]
    if case == "exposure":
        return [torch.randint(4096, (height, width), dtype=torch.int16), torch.tensor(0.03)]
    shapes = [(height, width), (height // 2, width // 2, 2)]
    constants = [[123.7, 116.3, 103.5], [0.01712, 0.01751, 0.01743]]
    planes = [torch.randint(256, shape, dtype=torch.uint8) for shape in shapes]
    return planes + [torch.tensor(values).view(3, 1, 1) for values in constants]


# Each with the error that it may have: a contracted product can round a byte the other way.
CASES: dict[str, tuple[Callable[..., Tensor], float]] = {
    "chain": (chain, 1e-5),
    "edges": (edges, 1),
    "preprocess": (preprocess, 0.02),
    "exposure": (exposure, 1),
}


def samples(case: str, size: int) -> Iterator[float]:
    function, tolerance = CASES[case]
    compiled = torch.compile(function, dynamic=False)
    arguments = [tensor.cuda() for tensor in inputs(case, size)]
    compiled(*arguments)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        output = compiled(*arguments)
    expected = function(*(tensor.clone() for tensor in arguments))
    graph.replay()
    torch.testing.assert_close(output.float(), expected.float(), rtol=0, atol=tolerance)

    launches = min(max(2**31 // size, 200), 6000)
    for _ in range(11):
        began = time.perf_counter()
        for _ in range(launches):
            graph.replay()
        torch.cuda.synchronize()
        yield 1e6 * (time.perf_counter() - began) / launches


print(json.dumps([list(samples(sys.argv[1], int(size))) for size in sys.argv[2:]]))
