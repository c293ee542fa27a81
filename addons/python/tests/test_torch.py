"""PyTorch's modules as members."""

import gc
from contextlib import nullcontext
from functools import partial

import hsdk
import numpy as np
import pytest
import torch
from kit import ON_GPU, apply, needs_gpu, noise, pipeline, raises, run
from torch import nn


def network():
    torch.manual_seed(1)
    return nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(True), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5)
    )


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize("region", [True, False])
def test_a_module_runs_between_other_stages(region):
    module, frames = network().eval(), [noise((9, 9, 3), np.uint8, 0, high) for high in (50, 150, 250)]
    stages = (
        hsdk.Upload(),
        hsdk.Normalise([0], [1]),
        hsdk.ToPlanes(),
        hsdk.Map(lambda x: x[None]),
        module,
        hsdk.Softmax(),
        hsdk.Download(),
    )
    results, report = run(frames, *stages, region=region, memory="pinned")
    for frame, result in zip(frames, results, strict=True):
        np.testing.assert_allclose(result, module(torch.tensor(frame).permute(2, 0, 1)[None] / 255).softmax(1).detach(), 2e-3)
    assert [(it.captures, it.launches) for it in report.regions] == [(1, 3)] * region


def test_its_memory_is_kept_whatever_becomes_of_it():
    module, frame = network().eval().to("cuda" if ON_GPU else "cpu"), noise((1, 3, 9, 9))
    graph, source, sink = pipeline(frame.shape, frame.dtype, module)
    with graph.start():
        source.send(frame)
        first = sink.receive().numpy()
        module.double().float()
        del module, graph
        gc.collect()
        torch.cuda.empty_cache()
        litter = [torch.full((size,), torch.nan, device="cuda" if ON_GPU else "cpu") for size in [8, 216, 2000] * 50]
        source.send(frame)
        np.testing.assert_array_equal(sink.receive(), first)
        assert litter[0].isnan().all()


def test_its_state_starts_as_it_was_given():
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", torch.tensor(10.0))

        def forward(self, x):
            return x.add_(self.count.add_(1))

    assert [it.item() for it in run([np.zeros(1, np.float32)] * 3, Counter())[0]] == [11, 12, 13]


class Reassigns(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("count", torch.tensor(10.0))

    def forward(self, x):
        self.count = self.count + 1
        return x + self.count


def test_a_buffer_that_is_assigned_to_is_never_frozen():
    with raises(302, "buffer `count`") if ON_GPU else nullcontext():
        assert [it.item() for it in run([np.zeros(1, np.float32)] * 2, Reassigns())[0]] == [11, 12]


WRAPPERS = [
    lambda it: lambda x: it(x),
    lambda it: it.forward,
    lambda it: partial(lambda x, held: held["it"][0](x), held={"it": [it]}),
    lambda it: eval("lambda x: [it(x) for _ in [0]][0]", {"it": it}),
]


@pytest.mark.parametrize("wrap", WRAPPERS)
def test_a_module_inside_a_function_is_put_back_and_kept_too(wrap):
    device = "cuda" if ON_GPU else "cpu"
    module = nn.BatchNorm1d(2).to(device)
    graph, source, sink = pipeline((4, 2), np.float32, hsdk.Torch(wrap(module)))
    with graph.start():
        assert (module.num_batches_tracked.item(), module.running_var.tolist()) == (0, [1, 1])
        source.send(noise((4, 2)))
        first = sink.receive().numpy()
        module.double().float()
        litter = [torch.full((2,), torch.nan, device=device) for _ in range(50)]
        source.send(noise((4, 2)))
        np.testing.assert_array_equal(sink.receive(), first)
        assert litter[0].isnan().all()


def test_lazy_buffers_and_lone_elements():
    assert apply(noise((1, 3)), nn.LazyBatchNorm1d().eval()).shape == (1, 3)
    assert apply(np.float32([[1, 2]]), hsdk.Torch(lambda x: x[:, 1])).tolist() == [2]


def test_several_ports_and_any_layout():
    graph = hsdk.Graph()
    source = graph.inlet("source", (2, 3), np.float32)
    both = graph.add("both", hsdk.Torch(lambda a, b: {"turned": (a - b).T, "same": a, "is_big": b > 0}))
    graph.chain(source, graph.add("half", hsdk.Map(lambda x: x / 2)), both["b"])
    graph.connect(source, both["a"])
    sinks = [graph.outlet(it) for it in ("turned", "same", "is_big")]
    for sink in sinks:
        graph.connect(both[sink.name], sink)
    graph.cuda_graph("work", "half", both, branching=True)
    with graph.start():
        source.send(frame := noise((2, 3)))
        for sink, expected in zip(sinks, [frame.T / 2, frame, frame > 0], strict=True):
            np.testing.assert_array_equal(sink.receive(), expected)


def test_each_shape_of_a_region_is_captured():
    graph = hsdk.Graph()
    source, sink = graph.inlet("source", (4,), np.float32, varying=True), graph.outlet("sink")
    graph.chain(source, graph.add("tail", hsdk.Map(lambda x: x[1:])), graph.add("twice", Calls(lambda x: x.repeat(2))), sink)
    graph.cuda_graph("work", "tail", "twice", shapes=[(4,), (2,)])
    with graph.start():
        for length in (2, 4, 2):
            source.send(np.arange(length, dtype=np.float32))
            assert sink.receive().numpy().tolist() == list(range(1, length)) * 2


def test_a_module_that_fails_is_named_with_its_exception():
    with raises(114, "`stage0`", "RuntimeError") as error:
        apply(noise((1, 4, 9, 9)), network())
    assert isinstance(error.value.__cause__, RuntimeError)


@needs_gpu
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x if x.sum() > -1e9 else -x, "synchroniz"),
        (lambda x: x.cpu().cuda(), "synchroniz"),
        (lambda x: nn.functional.dropout(x), "random numbers"),
    ],
)
def test_one_that_cannot_be_captured_is_named_and_does_no_harm(function, cause):
    with raises(302, "`stage0`", "Calls cannot be captured", cause):
        apply(noise(4), Calls(function))
    assert apply(np.float32([-1, 1]), nn.ReLU()).tolist() == [0, 1]
    assert torch.rand(1, device="cuda").item() < 1


@needs_gpu
def test_no_python_runs_for_its_frames():
    calls = []
    graph, source, sink = pipeline((4,), np.float32, Calls(lambda x: calls.append(1) or x + 1))
    with graph.start():
        before = len(calls)
        for _ in range(100):
            source.send(noise(4))
            sink.receive()
    assert len(calls) == before
