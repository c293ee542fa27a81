"""Takes the weights and a raw 1080p frame. Prints what the classifier's steps take in a CUDA Graph, in µs."""

import json
import sys
import time
from collections.abc import Callable

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

torch.set_grad_enabled(False)
STORED = load_file(sys.argv[1], device="cuda")
FRAME = torch.from_file(sys.argv[2], size=1080 * 1920 * 3, dtype=torch.uint8).view(1, 1080, 1920, 3).cuda()
MEAN = 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1).cuda().half()
DEVIATION = 255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1).cuda().half()
LINEAR = STORED["fc.weight"].half(), STORED["fc.bias"].half()

Layer = tuple[Tensor, Tensor]
Convolve = Callable[[Tensor, Layer, int, Tensor | None], Tensor]


def folded(convolution: str, norm: str) -> Layer:
    gain = STORED[f"{norm}.weight"].float() / (STORED[f"{norm}.running_var"].float() + 1e-5).sqrt()
    filters = STORED[f"{convolution}.weight"] * gain.view(-1, 1, 1, 1)
    biases = STORED[f"{norm}.bias"] - STORED[f"{norm}.running_mean"] * gain
    return filters.half().contiguous(memory_format=torch.channels_last), biases.half()


def block(name: str) -> tuple[Layer, Layer, Layer | None]:
    has_shortcut = f"{name}.downsample.0.weight" in STORED
    shortcut = folded(f"{name}.downsample.0", f"{name}.downsample.1") if has_shortcut else None
    return folded(f"{name}.conv1", f"{name}.bn1"), folded(f"{name}.conv2", f"{name}.bn2"), shortcut


STEM = folded("conv1", "bn1")
BLOCKS = [block(f"layer{layer}.{place}") for layer in range(1, 5) for place in range(2)]


def plain(x: Tensor, layer: Layer, stride: int, shortcut: Tensor | None) -> Tensor:
    y = functional.conv2d(x, *layer, stride, layer[0].shape[-1] // 2)
    return (y if shortcut is None else y + shortcut).relu_()


def fused(x: Tensor, layer: Layer, stride: int, shortcut: Tensor | None) -> Tensor:
    """With the calls of cuDNN that TorchScript uses for inference."""
    steps = [stride] * 2, [layer[0].shape[-1] // 2] * 2, [1, 1], 1
    if shortcut is None:
        return torch.cudnn_convolution_relu(x, *layer, *steps)
    return torch.cudnn_convolution_add_relu(x, layer[0], shortcut, 1, layer[1], *steps)


def classify(convolve: Convolve, frame: Tensor) -> Tensor:
    x = functional.interpolate(frame.permute(0, 3, 1, 2).half(), (235, 417), mode="bicubic", antialias=True)
    x = (x[..., 6:230, 96:320].round().clamp(0, 255) - MEAN) / DEVIATION
    x = functional.max_pool2d(convolve(x.contiguous(memory_format=torch.channels_last), STEM, 2, None), 3, 2, 1)
    for first, second, shortcut in BLOCKS:
        added = functional.conv2d(x, *shortcut, 2) if shortcut else x
        x = convolve(convolve(x, first, 2 if shortcut else 1, None), second, 1, added)
    probabilities, classes = functional.linear(x.mean((2, 3)), *LINEAR)[0].softmax(0, torch.float32).topk(5)
    return torch.stack([classes.float(), probabilities], 1)


def measure(name: str, function: Callable[[Tensor], Tensor]) -> tuple[str, list[float], list[float]]:
    answer = function(FRAME).cpu().pin_memory()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        answer.copy_(function(FRAME), non_blocking=True)
    stream, samples = torch.cuda.current_stream(), []
    for _ in range(11):
        began = time.perf_counter()
        for _ in range(1000):
            graph.replay()
            stream.synchronize()
        samples.append(1e3 * (time.perf_counter() - began))
    return name, samples, answer.flatten().tolist()


VARIANTS: dict[str, Callable[[Tensor], Tensor]] = {
    "PyTorch": lambda frame: classify(plain, frame),
    "PyTorch, cuDNN's fusion": lambda frame: classify(fused, frame),
    "torch.compile": torch.compile(lambda frame: classify(plain, frame), dynamic=False),
}
print(json.dumps([measure(*variant) for variant in VARIANTS.items()]))
