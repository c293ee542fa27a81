"""Operators whose Python code runs for each frame, on their partition's thread."""

import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from . import _native
from ._errors import MALFORMED, refuse
from ._members import Build, Inputs, Member, Spec, Tensor, parameters
from ._sample import Sample, capsule_of


class Operator(Member):
    """The base of ordinary operators, which cannot be members of a `cuda_graph` region.

    A subclass has a method `compute`, each of whose parameters is an input, and is optional if it has a default. A tensor
    comes as a `Sample`. What `compute` returns or yields is emitted: nothing for `None`, and a dictionary by port where
    there are several outputs. It raises `StopIteration` to finish.
    """

    compute: Callable[..., Any]
    outputs: Mapping[str, Tensor | None] = {"output": None}
    """`None` stands for Python objects."""
    trigger: Literal["all", "any"] = "all"
    """Whether it waits for a sample on each required input, or for one on any."""
    period: float | None = None
    """If it is given, the seconds of a clock that triggers it."""
    complete_after: int | None = None
    max_emits: int = 1
    """How often one call may yield to each output."""
    latest: Sequence[str] = ()
    """The inputs that offer their newest sample, again and again until there is another."""

    def setup(self) -> None:
        """Runs once, before any operator starts."""

    def start(self) -> None:
        """Runs before the first frame, and after each restart."""

    def stop(self) -> None:
        """Runs once for each `start` that has succeeded, however the run ends."""

    def end_of_stream(self) -> Any:
        """Runs after the last frame, unless the run was stopped or has failed. It emits as `compute` does."""

    def _inputs(self) -> list[tuple[str, bool]]:
        if not hasattr(self, "compute"):
            raise refuse(MALFORMED, f"`{type(self).__name__}` has no method `compute`")
        return parameters(self.compute)

    def _make(self, name: str, inputs: Inputs, build: Build) -> _native.Operator:
        return _native.function(_Runner(self, name, inputs, build))


class Function(Operator):
    """An ordinary operator that calls a function. It emits Python objects, unless `output` says otherwise."""

    def __init__(self, function: Callable[..., Any], output: Tensor | None = None) -> None:
        self.compute, self.outputs = function, {"output": output}

    def _inputs(self) -> list[tuple[str, bool]]:
        return [it for it in parameters(self.compute) if not it[1]]


class Source(Operator):
    """Emits each item, as fast as there is room or once in each `period` of seconds, and then finishes."""

    def __init__(self, items: Iterable[Any], output: Tensor | None = None, period: float | None = None) -> None:
        self.outputs, self.period, self._items = {"output": output}, period, items

    def setup(self) -> None:
        self._rest = iter(self._items)

    def compute(self) -> Any:
        item = next(self._rest, _END)
        if item is None:
            raise ValueError("one of its items is `None`, which cannot be emitted; leave it out, or wrap it")
        yield item


_END = object()


class _Runner:
    """What `function.rs` reads and calls."""

    def __init__(self, operator: Operator, name: str, inputs: Inputs, build: Build) -> None:
        declared, like = operator._inputs(), next(filter(None, inputs.values()), None)
        self.name, self.backend = name, build.backend
        self.inputs = [(port, inputs.get(port)) for port, _ in declared]
        self.optional = [port for port, is_optional in declared if is_optional]
        self.outputs: list[tuple[str, Spec | None]] = []
        for port, tensor in operator.outputs.items():
            if not (tensor is None or isinstance(tensor, Tensor)):
                raise refuse(MALFORMED, f"its output `{port}` must be an `hsdk.Tensor` or `None`, not {tensor!r}")
            self.outputs.append((port, tensor._settle(like) if tensor else None))
        self.latest, self.trigger, self.period = list(operator.latest), operator.trigger, operator.period
        self.complete_after, self.max_emits = operator.complete_after, operator.max_emits
        if unknown := set(self.latest) - {port for port, _ in declared}:
            raise refuse(MALFORMED, f"its `latest` names {sorted(unknown)}, which are not among its inputs")
        hooks = (build.guarded(name, it) for it in (operator.setup, operator.start, operator.stop))
        self.setup, self.start, self.stop = hooks
        self._operator, self._causes, self._busy = operator, build.causes, build.busy_threads

    def compute(self, received: dict[str, Any]) -> Iterator[tuple[int, Any] | None]:
        named = {port: Sample(it) if type(it) is _native.Sample else it for port, it in received.items()}
        required = [named.pop(port, None) for port, _ in self.inputs if port not in self.optional]
        return self._emits(lambda: self._operator.compute(*required, **named))

    def end_of_stream(self, _: object) -> Iterator[tuple[int, Any] | None]:
        return self._emits(self._operator.end_of_stream)

    def _emits(self, call: Callable[[], Any]) -> Iterator[tuple[int, Any] | None]:
        thread = threading.get_ident()
        self._busy.add(thread)
        try:
            results = call()
            if inspect.iscoroutine(results):
                results.close()
                raise TypeError("`compute` cannot be `async`")
            for result in results if inspect.isgenerator(results) else [results]:
                if result is _END:
                    yield None
                else:
                    yield from self._by_port(result)
        except StopIteration as cause:
            if isinstance(self._operator, Function) and self.inputs:
                self._causes[self.name] = error = RuntimeError("its function has raised StopIteration")
                raise error from cause
            yield None
        except GeneratorExit:
            raise
        except BaseException as cause:
            self._causes[self.name] = cause
            raise
        finally:
            self._busy.discard(thread)

    def _by_port(self, result: Any) -> Iterator[tuple[int, Any]]:
        ports = [port for port, _ in self.outputs]
        if result is None:
            return
        if len(ports) == 1:
            result = {ports[0]: result}
        elif not isinstance(result, Mapping) or result.keys() - set(ports):
            raise TypeError(f"it must return a dictionary whose keys are among its outputs {ports}, not {result!r}")
        for place, (port, spec) in enumerate(self.outputs):
            if result.get(port) is not None:
                yield place, capsule_of(result[port], copy=False) if spec else result[port]
