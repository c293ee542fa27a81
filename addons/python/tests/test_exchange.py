"""Arrays on their way in, and samples on their way out."""

import gc
import time

import hsdk
import numpy as np
import pytest
import torch
from kit import ON_GPU, apply, needs_gpu, noise, pipeline, raises

DOUBLE = hsdk.Map(lambda x: x * 2)
DTYPES = [*"bhilBHILefdFD"]


@pytest.mark.parametrize("memory", ["device", "pinned", "pageable"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_dtype_goes_through_each_memory(dtype, memory):
    frame = noise((2, 3), dtype, 0, 99)
    np.testing.assert_array_equal(apply(frame, memory=memory), frame, strict=True)


def test_bfloat16_goes_to_torch():
    graph, source, sink = pipeline((3,), torch.bfloat16, hsdk.Map(lambda x: x * 0.3))
    frame = torch.tensor([1, 2.5, -7], dtype=torch.bfloat16)
    with graph.start():
        source.send(frame)
        sample = sink.receive()
        assert torch.equal(torch.from_dlpack(sample).cpu(), frame * torch.tensor(0.3, dtype=torch.bfloat16))
        with raises(308, "bfloat16"):
            sample.numpy()


@pytest.mark.parametrize("copy", [True, False])
def test_an_array_of_any_layout_gives_the_right_result(copy):
    base = noise((6, 8))
    frames = [base[::2, ::2], base[:4, :3].T, base[2::-1, 4:], np.broadcast_to(base[0, :4], (3, 4)), base[:3, :4].astype(">f4")]
    tensor = torch.tensor(base, device="cuda" if ON_GPU else "cpu", requires_grad=True)
    frames += [tensor[:4, :3].T, tensor[::2, 1::2], tensor[:3, :4].contiguous(), (tensor[:3, :4] * 1j).conj().imag]
    graph = hsdk.Graph()
    graph.chain(
        source := graph.inlet("source", (3, 4), "float32", copy=copy), graph.add("double", DOUBLE), sink := graph.outlet("sink")
    )
    graph.cuda_graph("work", "double")
    with graph.start():
        for frame in frames:
            source.send(frame)
            np.testing.assert_array_equal(sink.receive(), np.float32(frame.tolist()) * 2)


def test_a_wrong_frame_is_refused_and_the_run_goes_on():
    graph, source, sink = pipeline((2, 2), np.float32, DOUBLE)
    with graph.start():
        for frame, code, cause in [
            (np.zeros((2, 2)), 101, "takes float32, but is given float64"),
            (np.zeros((2, 2), bool), 101, "bool"),
            (np.zeros((2, 2), object), 101, "object"),
            (np.zeros(4, np.float32), 304, "[2, 2], but is given [4]"),
            (torch.zeros(2, 1), 304, "[2, 1]"),
            ([[0.0] * 2] * 2, 101, "no array"),
        ]:
            with raises(code, cause, __file__):
                source.send(frame)
        source.send(np.ones((2, 2), np.float32))
        assert sink.receive().numpy().sum() == 8


@pytest.mark.parametrize("make", [np.zeros, lambda it, dtype: torch.zeros(it, device="cuda" if ON_GPU else "cpu")])
def test_an_array_may_be_used_again_once_it_is_sent(make):
    graph, source, sink = pipeline((1000,), np.float32, DOUBLE)
    frame = make(1000, dtype=np.float32)
    with graph.start():
        for _ in range(10):
            frame += 1
            source.send(frame)
        assert [set(sink.receive().numpy()) for _ in range(10)] == [{2 * it} for it in range(1, 11)]


@pytest.mark.parametrize("library", ["numpy", "torch", pytest.param("cupy", marks=needs_gpu)])
def test_nothing_is_copied_on_the_way_in_or_out(library):
    module = pytest.importorskip(library)
    frame = module.arange(4, dtype=module.float32, **({"device": "cuda"} if ON_GPU and library == "torch" else {}))
    graph = hsdk.Graph()
    source = graph.inlet("source", (4,), np.float32, memory="pageable" if library == "numpy" else "device", copy=False)
    graph.chain(source, sink := graph.outlet("sink"))
    with graph.start():
        source.send(frame)
        sample = sink.receive()
        assert torch.from_dlpack(module.from_dlpack(sample)).data_ptr() == torch.from_dlpack(frame).data_ptr()


def test_a_sample_is_read_only_and_is_copied_on_request():
    graph, source, sink = pipeline((4,), np.float32, DOUBLE, hsdk.Download())
    with graph.start():
        source.send(np.ones(4, np.float32))
        sample = sink.receive()
    view, own = np.from_dlpack(sample), np.from_dlpack(sample, copy=True)
    assert (sample.shape, sample.dtype, sample.memory, sample.frame_id) == ((4,), np.float32, "pinned", 0)
    assert np.shares_memory(view, np.asarray(sample, copy=False)) and not view.flags.writeable
    assert own.flags.writeable and not np.shares_memory(view, own) and own.tolist() == [2] * 4
    assert torch.utils.dlpack.from_dlpack(sample.__dlpack__()).tolist() == [2] * 4


def test_samples_that_are_kept_hold_nothing_back():
    graph, source, sink = pipeline((4,), np.float32, DOUBLE)
    with graph.start():
        samples = [source.send(np.full(4, it, np.float32)) or sink.receive() for it in range(5)]
    assert [torch.from_dlpack(it).tolist() for it in samples] == [[2 * it] * 4 for it in range(5)]
    assert [it.numpy()[0] for it in samples] == [0, 2, 4, 6, 8]


def test_a_slot_is_not_used_again_under_an_array():
    graph, source, sink = pipeline((4,), np.float32, DOUBLE)
    with graph.start():
        source.send(np.ones(4, np.float32))
        source.send(np.zeros(4, np.float32))
        view = torch.from_dlpack(sink.receive())[1:]
        with pytest.raises(TimeoutError):
            sink.receive(timeout=0.2)
        with raises(309, "slots=2"):
            sink.receive()
        assert view.tolist() == [2, 2, 2]
        del view
        assert sink.receive().numpy().tolist() == [0] * 4


@pytest.mark.parametrize(("slots", "copy"), [(2, False), (1, True)])
def test_a_loop_may_keep_its_last_array(slots, copy):
    graph = hsdk.Graph()
    graph.chain(
        source := graph.inlet("source", (4,), "float32"), graph.add("double", DOUBLE), sink := graph.outlet("sink", copy=copy)
    )
    graph.cuda_graph("work", "double", slots=slots)
    with graph.start():
        for number in range(6):
            source.send(np.full(4, number, np.float32))
            result = torch.from_dlpack(sink.receive())
            assert result.tolist() == [2 * number] * 4


def test_what_is_sent_is_let_go():
    class Counted(np.ndarray):
        alive = 0

        def __del__(self):
            Counted.alive -= 1

    graph = hsdk.Graph()
    graph.chain(source := graph.inlet("source", (4,), "float32", memory="pageable", copy=False), sink := graph.outlet("sink"))
    with graph.start():
        for Counted.alive in range(1, 4):
            source.send(Counted((4,), np.float32))
        for _ in range(3):
            sink.receive().__dlpack__(max_version=(1, 0))
    gc.collect()
    assert Counted.alive == 0


@needs_gpu
@pytest.mark.parametrize("own_stream", [True, False])
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_work_on_the_other_librarys_stream_is_ordered_both_ways(library, own_stream):
    module = pytest.importorskip(library)
    stream = (module.cuda.Stream() if library == "torch" else module.cuda.Stream(non_blocking=True)) if own_stream else None
    raw = 0 if stream is None else stream.cuda_stream if library == "torch" else stream.ptr

    def delay():
        with torch.cuda.stream(torch.cuda.ExternalStream(raw) if raw else None):
            torch.cuda._sleep(100_000_000)

    graph, source, sink = pipeline((1000,), np.float32, DOUBLE)
    frame, results = module.from_dlpack(torch.zeros(1000, device="cuda")), []
    torch.cuda.synchronize()
    with graph.start(), torch.cuda.stream(stream) if library == "torch" else stream or module.cuda.Stream.null:
        for _ in range(4):
            delay()
            frame += 1
            source.send(frame)
        for _ in range(4):
            view = module.from_dlpack(sink.receive())
            delay()
            results.append(view + 0)
            del view
            time.sleep(0.005)
    torch.cuda.synchronize()
    assert [set(it.tolist()) for it in results] == [{2}, {4}, {6}, {8}]


@needs_gpu
def test_device_memory_reaches_numpy_only_as_a_copy():
    graph, source, sink = pipeline((4,), np.float32, DOUBLE)
    with graph.start():
        source.send(np.ones(4, np.float32))
        sample = sink.receive()
        assert np.from_dlpack(sample, device="cpu").tolist() == [2] * 4
        with pytest.raises(BufferError):
            np.from_dlpack(sample, device="cpu", copy=False)
    with graph.start(backend="host"), raises(308, "host back end"):
        source.send(torch.ones(4, device="cuda"))


@needs_gpu
def test_a_download_that_does_not_block_is_awaited():
    graph, source, sink = pipeline((4,), np.float32, DOUBLE)
    ones, pinned = torch.ones(4, device="cuda"), torch.zeros(4, pin_memory=True)
    with graph.start():
        torch.cuda._sleep(200_000_000)
        source.send(pinned.copy_(ones, non_blocking=True))
        assert sink.receive().numpy().tolist() == [2] * 4
