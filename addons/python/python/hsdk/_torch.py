"""The operator that runs a PyTorch module."""

import copy
import gc
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _dtypes, _native
from ._errors import MEMBER_FAILED, Error, refuse
from ._members import Build, Inputs, Member, Spec, named_results, required_parameters, tensors_only
from ._torch_state import Holdings

# PyTorch makes one capture at a time.
_CAPTURING = threading.Lock()
_WARM_UPS = 3


@dataclass(frozen=True)
class Torch(Member):
    """A `torch.nn.Module`, or a function of tensors, as a member of a region. `Graph.add` wraps a module by itself.

    Each parameter of its `forward` without a default is an input, unless `inputs` names them. It returns a tensor, or a
    tuple or a dictionary of them. A module that lies on another device than its partition is copied there.
    """

    module: Any
    inputs: Sequence[str] | None = None

    def _inputs(self) -> list[tuple[str, bool]]:
        if self.inputs is not None:
            return [(it, False) for it in self.inputs]
        uncompiled = getattr(self.module, "_orig_mod", self.module)
        return required_parameters(getattr(uncompiled, "forward", uncompiled)) or [("input", False)]

    def _make(self, name: str, inputs: Inputs, build: Build) -> _native.Operator:
        ports = tensors_only(inputs)
        runner = _Runner(self.module, name, list(ports.values()), build)
        return _native.module(list(ports.items()), list(runner.outputs.items()), runner)


@dataclass
class _Capture:
    """What `module.rs` adopts. Each tensor comes with its address."""

    graph: int
    inputs: list[tuple[int, Spec]]
    outputs: list[tuple[int, Spec]]
    kept_alive: list[Any]


class _Runner:
    def __init__(self, module: Any, name: str, inputs: list[Spec], build: Build) -> None:
        import torch

        self._torch, self._module, self._name, self._inputs = torch, module, name, inputs
        self._devices, self._is_cuda = build.devices, build.backend == "cuda"
        self._title = type(getattr(module, "_orig_mod", module)).__name__
        if self._is_cuda and not torch.cuda.is_available():
            raise refuse(MEMBER_FAILED, "this PyTorch cannot use the GPU; install one that can, or pass backend='host'")
        self._tried: dict[tuple[tuple[int, ...], ...], dict[str, Spec]] = {}
        self.outputs = self._try([it.shape for it in inputs])
        self.shapes, self.capture, self.run = (build.guarded(name, it) for it in (self._shapes, self._capture, self._run))

    def _device(self) -> Any:
        """Also brings the module there."""
        device = self._torch.device(f"cuda:{self._devices.get(self._name, 0)}" if self._is_cuda else "cpu")
        if any(it.device != device for it in self._registered()):
            # PyTorch cannot copy a lazy buffer.
            lazy: list[Any] = [it for it in self._registered() if self._torch.nn.parameter.is_lazy(it)]
            fresh = {id(it): type(it)(it.requires_grad, it.device, it.dtype) for it in lazy}
            self._module = copy.deepcopy(self._module, fresh).to(device)
        return device

    def _registered(self) -> list[Any]:
        is_module = isinstance(self._module, self._torch.nn.Module)
        return [*self._module.parameters(), *self._module.buffers()] if is_module else []

    def _zeros(self, shapes: Sequence[Sequence[int]]) -> list[Any]:
        dtypes, device = (getattr(self._torch, it.dtype) for it in self._inputs), self._device()
        return [self._torch.zeros(tuple(it), dtype=dtype, device=device) for it, dtype in zip(shapes, dtypes, strict=True)]

    def _call(self, inputs: list[Any]) -> dict[str, Any]:
        with self._torch.no_grad():
            results = self._module(*inputs)
        named = named_results(tuple(results) if isinstance(results, list) else results)
        if not named or not all(isinstance(it, self._torch.Tensor) for it in named.values()):
            raise TypeError("a module must return a tensor, or a tuple or a dictionary of tensors")
        named = {port: it.resolve_conj().resolve_neg() for port, it in named.items()}
        return {port: it.byte() if it.dtype == self._torch.bool else it for port, it in named.items()}

    def _try(self, shapes: Sequence[Sequence[int]]) -> dict[str, Spec]:
        key = tuple(map(tuple, shapes))
        if key not in self._tried:
            inputs = self._zeros(shapes)
            with Holdings(self._module).restored():
                self._tried[key] = {port: _spec(it) for port, it in self._call(inputs).items()}
        return self._tried[key]

    def _shapes(self, shapes: list[list[int]]) -> list[tuple[int, ...]]:
        outputs = self._try(shapes)
        if [(port, it.dtype) for port, it in outputs.items()] != [(port, it.dtype) for port, it in self.outputs.items()]:
            raise TypeError(f"for the shapes {shapes} the module returns other outputs or dtypes")
        return [it.shape for it in outputs.values()]

    def _run(self, shapes: list[list[int]], elements: list[bytearray]) -> list[bytes]:
        torch = self._torch
        flat = [torch.frombuffer(it, dtype=getattr(torch, spec.dtype)) for it, spec in zip(elements, self._inputs, strict=True)]
        results = self._call([it.view(shape) for it, shape in zip(flat, shapes, strict=True)])
        if (given := {port: _spec(it) for port, it in results.items()}) != self._try(shapes):
            raise ValueError(f"the shapes that the module returns depend on its data: now they are {given}")
        dense = (torch.empty(it.shape, dtype=it.dtype).copy_(it) for it in results.values())
        return [it.view(-1).view(torch.uint8).numpy().tobytes() for it in dense]

    def _capture(self, shapes: list[list[int]]) -> _Capture:
        cuda, device = self._torch.cuda, self._device()
        with _CAPTURING, cuda.device(device):
            cuda.synchronize()
            stream = cuda.Stream()
            with cuda.stream(stream), Holdings(self._module).restored():
                inputs = self._zeros(shapes)
                try:
                    self._warm_up(inputs)
                    graph, outputs = self._record(inputs)
                    weights = self._weights()
                except RuntimeError as cause:
                    raise self._refusal(str(cause).splitlines()[0]) from cause
            stream.synchronize()
        tensors = ([(it.data_ptr(), _spec(it)) for it in side] for side in (inputs, outputs))
        return _Capture(graph.raw_cuda_graph(), next(tensors), next(tensors), [graph, inputs, outputs, weights])

    def _refusal(self, why: str) -> Error:
        return refuse(MEMBER_FAILED, f"the module {self._title} cannot be captured: {why}")

    def _warm_up(self, inputs: list[Any]) -> None:
        """Finds what a capture could not take, since one that fails may leave PyTorch in disorder."""
        cuda = self._torch.cuda
        for _ in range(_WARM_UPS):
            self._call(inputs)
        holdings = Holdings(self._module)
        random, mode, thread, told = cuda.get_rng_state(), cuda.get_sync_debug_mode(), threading.get_ident(), []
        # The mode holds for the whole process, so it must not raise in other threads.
        with warnings.catch_warnings(action="always"):
            warnings.showwarning = lambda message, *_, **__: told.append((threading.get_ident(), str(message)))
            cuda.set_sync_debug_mode("warn")
            try:
                self._call(inputs)
            finally:
                cuda.set_sync_debug_mode(mode)
        if any(it == thread and "called a synchronizing" in message for it, message in told):
            raise self._refusal("it synchronizes with the GPU, as `item()`, `cpu()` and an `if` on a tensor do")
        for name in holdings.replaced_buffers():
            raise self._refusal(
                f"it assigns to its buffer `{name}`, which no replay would do; change it in place, as with `copy_`"
            )
        if not self._torch.equal(random, cuda.get_rng_state()):
            raise self._refusal("it draws random numbers, which would be the same in each frame; call its `eval()`")

    def _record(self, inputs: list[Any]) -> tuple[Any, list[Any]]:
        graph, was_collecting = self._torch.cuda.CUDAGraph(keep_graph=True), gc.isenabled()
        taken = {it.untyped_storage().data_ptr() for it in inputs + self._weights()}
        graph.capture_begin(capture_error_mode="thread_local")
        # A destructor that frees device memory would spoil the capture.
        gc.disable()
        try:
            outputs = []
            for result in self._call(inputs).values():
                if not result.is_cuda:
                    raise self._refusal("it returns a tensor that is not on the GPU")
                is_own = result.is_contiguous() and result.untyped_storage().data_ptr() not in taken
                outputs.append(result if is_own else result.clone(memory_format=self._torch.contiguous_format))
                taken.add(outputs[-1].untyped_storage().data_ptr())
        finally:
            if was_collecting:
                gc.enable()
            graph.capture_end()
        return graph, outputs

    def _weights(self) -> list[Any]:
        """Aliases of the module's tensors, which keep their memory even if it is converted or moved."""
        return [it.detach() for it in Holdings(self._module).tensors]


def _spec(tensor: Any) -> Spec:
    return Spec(tuple(tensor.shape), _dtypes.name_of(tensor.dtype))
