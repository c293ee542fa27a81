"""Times regions that Python drives: beside the same from Rust, and beside torch.compile. It needs a GPU and torchvision."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Literal

import hsdk
import numpy as np
import torch
import torchvision
from torch import Tensor
from torch.nn import functional

HEIGHT, WIDTH = 1080, 1920
Wait = Literal["sleep", "spin"]
Resizing = Literal["cubic", "bilinear"]


def micros(step: Callable[[], Any], frames: int) -> float:
    times = []
    for _ in range(frames):
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return 1e6 * statistics.median(times)


def show(name: str, rounds: list[float]) -> None:
    print(f"{name:58} {statistics.median(rounds):7.1f} µs ({min(rounds):.1f} to {max(rounds):.1f})")


def pipeline(source: dict[str, Any], stages: list[Any], wait: Wait) -> tuple[hsdk.Graph, hsdk.Inlet, hsdk.Outlet]:
    graph = hsdk.Graph()
    inlet, members = graph.inlet("source", **source), [graph.add(f"stage{place}", it) for place, it in enumerate(stages)]
    graph.chain(inlet, *members, outlet := graph.outlet("sink"))
    graph.cuda_graph("work", members)
    graph.bind("main", wait=wait)
    return graph, inlet, outlet


def small_region(memory: str, wait: Wait) -> float:
    """What `endpoint_bench` does in Rust."""
    affine, frame = hsdk.Map(lambda x: x * 2 + 3), np.arange(1024, dtype=np.float32)
    stages = [hsdk.Upload(), affine, hsdk.Download()] if memory == "pinned" else [affine]
    graph, inlet, outlet = pipeline({"shape": frame.shape, "dtype": frame.dtype, "memory": memory}, stages, wait)

    def step() -> Any:
        inlet.send(frame)
        return outlet.receive().numpy()

    with graph.start(backend="cuda"):
        np.testing.assert_array_equal(step(), frame * 2 + 3)
        return micros(step, 2000)


def beside_rust(program: str, rounds: int) -> None:
    times: dict[str, list[float]] = {}
    for _ in range(rounds):
        for memory, wait, rust in json.loads(subprocess.check_output([program])):
            times.setdefault(f"{memory}, {wait}: Rust", []).append(rust)
            times.setdefault(f"{memory}, {wait}: Python", []).append(small_region(memory, wait))
    for name, each in times.items():
        show(name, each)


def torch_steps(model: Any, resizing: Resizing) -> Callable[[Tensor], Tensor]:
    mean, deviation = (255 * torch.tensor(it).view(3, 1, 1).cuda() for it in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))

    def steps(frame: Tensor) -> Tensor:
        y = (frame[:HEIGHT].float() - 16) * (255 / 219)
        chroma = (frame[HEIGHT:].view(HEIGHT // 2, WIDTH // 2, 2).float() - 128) * (255 / 224)
        u, v = chroma.repeat_interleave(2, 0).repeat_interleave(2, 1).unbind(2)
        rgb = torch.stack([y + 1.5748 * v, y - 0.1873 * u - 0.4681 * v, y + 1.8556 * u]).round().clamp(0, 255)[None]
        mode = "bicubic" if resizing == "cubic" else "bilinear"
        x = functional.interpolate(rgb.half(), (235, 417), mode=mode, antialias=resizing == "cubic")[..., 5:229, 96:320]
        x = ((x.round().clamp(0, 255) - mean) / deviation).half().contiguous(memory_format=torch.channels_last)
        probabilities, classes = model(x)[0].softmax(0, torch.float32).topk(5)
        return torch.stack([classes.float(), probabilities], 1)

    return steps


def torch_graph(model: Any, resizing: Resizing, frame: Tensor) -> Callable[[], Any]:
    steps, static = torch.compile(torch_steps(model, resizing), dynamic=False), frame.cuda().clone()
    with torch.no_grad():
        answer = steps(static).cpu().pin_memory()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            answer.copy_(steps(static), non_blocking=True)
    stream = torch.cuda.current_stream()

    def step(_kept: Any = steps) -> Any:
        static.copy_(frame, non_blocking=True)
        graph.replay()
        stream.synchronize()
        return answer.numpy().copy()

    return step


def hsdk_graph(model: Any, resizing: Resizing, frame: Tensor, sessions: ExitStack) -> Callable[[], Any]:
    stages = [hsdk.Nv12ToRgb("bt709"), hsdk.Resize((235, 417), resizing), hsdk.Crop((224, 224)), hsdk.Normalise()]
    network = hsdk.Torch(lambda x: model(x[None].permute(0, 3, 1, 2))[0])
    after = [hsdk.Convert(np.float16), network, hsdk.Map(lambda x: x.astype(np.float32)), hsdk.Softmax(), hsdk.TopK(5)]
    graph, inlet, outlet = pipeline(
        {"shape": frame.shape, "dtype": np.uint8, "copy": False}, [*stages, *after, hsdk.Download()], "spin"
    )
    sessions.enter_context(graph.start(backend="cuda"))

    def step() -> Any:
        inlet.send(frame)
        return outlet.receive().numpy()

    return step


def beside_torch(weights: str | None, rounds: int) -> None:
    model = torchvision.models.resnet18()
    if weights:
        from safetensors.torch import load_file

        model.load_state_dict(load_file(weights))
    model = model.eval().cuda().half().to(memory_format=torch.channels_last)
    compiled = torch.compile(model, dynamic=False)
    frame = torch.randint(256, (HEIGHT // 40, WIDTH // 60), generator=torch.manual_seed(1), dtype=torch.uint8)
    frame = frame.repeat_interleave(60, 0).repeat_interleave(60, 1).cuda()
    kinds: list[Resizing] = ["cubic", "bilinear"]
    for resizing in kinds:
        with ExitStack() as sessions:
            steps = {
                "torch.compile in a CUDA Graph": torch_graph(model, resizing, frame),
                "hsdk, with the compiled module": hsdk_graph(compiled, resizing, frame, sessions),
                "hsdk, with the plain module": hsdk_graph(model, resizing, frame, sessions),
            }
            theirs, *ours = (step() for step in steps.values())
            for answer in ours:
                np.testing.assert_allclose(answer[0], theirs[0], atol=0.02)
            times = [[micros(step, 200) for step in steps.values()] for _ in range(rounds)]
        for name, each in zip(steps, zip(*times, strict=True), strict=True):
            show(f"NV12 to an answer, {resizing}: {name}", list(each))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rust", help="the program endpoint_bench")
    parser.add_argument("--weights", help="a safetensors file of ResNet-18, in the place of random weights")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    beside_rust(arguments.rust, arguments.rounds)
    beside_torch(arguments.weights, arguments.rounds)
