"""Prints, for each size given, what torch.compile's chain takes in a CUDA Graph: samples in µs."""

import json
import sys
import time
from collections.abc import Iterator

import torch


@torch.compile(dynamic=False)
def chain(x: torch.Tensor, r: torch.Tensor) -> torch.Tensor:
    return (x * 1.5 + 0.25 + r).clamp(min=0)


def samples(size: int) -> Iterator[float]:
    x, r = (2 * torch.rand(size, device="cuda") - 1 for _ in range(2))
    chain(x, r)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = chain(x, r)
    graph.replay()
    torch.testing.assert_close(y, (x * 1.5 + 0.25 + r).clamp(min=0))

    launches = min(max(2**31 // size, 200), 6000)
    for _ in range(11):
        began = time.perf_counter()
        for _ in range(launches):
            graph.replay()
        torch.cuda.synchronize()
        yield 1e6 * (time.perf_counter() - began) / launches


print(json.dumps([list(samples(int(size))) for size in sys.argv[1:]]))
