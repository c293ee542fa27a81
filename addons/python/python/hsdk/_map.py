"""The operator whose Python function becomes kernels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from . import _native, _nodes
from ._array import Array, unwrap
from ._errors import RECORDING_CHANGED, SHAPE_REFUSED, refuse
from ._lowering import lower
from ._members import Build, Inputs, Member, Spec, named_results, required_parameters, tensors_only
from ._nodes import Node
from ._program import Constant, Program
from ._state import UPDATES


@dataclass(frozen=True)
class Map(Member):
    """Calls a function on symbolic arrays when the graph is compiled, and runs what it has computed as kernels.

    Each parameter without a default is an input. The function returns an array, or a tuple or a dictionary of them.
    One without inputs runs whenever it can, or once in each `period` of seconds, and ends after `complete_after` frames.
    """

    function: Callable[..., Any]
    period: float | None = None
    complete_after: int | None = None

    def _inputs(self) -> list[tuple[str, bool]]:
        return required_parameters(self.function)

    def _trace(self, specs: Sequence[Spec]) -> tuple[dict[str, Spec], Program]:
        inputs = [Node("input", it.shape, it.dtype) for it in specs]
        updates: dict[Node, Node] = {}
        token = UPDATES.set(updates)
        try:
            returned = self.function(*map(Array, inputs))
        finally:
            UPDATES.reset(token)
        is_several = isinstance(returned, list) and any(isinstance(it, Array) for it in returned)
        results = named_results(tuple(returned) if is_several else returned)
        if not (results or updates):
            raise refuse(SHAPE_REFUSED, "its function returns nothing, and assigns to no state")
        outputs = {port: _nodes.storable(_nodes.node_of(unwrap(it))) for port, it in results.items()}
        ports = {port: Spec(it.shape, it.dtype) for port, it in outputs.items()}
        return ports, lower(inputs, list(outputs.values()), updates)

    def _make(self, name: str, inputs: Inputs, build: Build) -> _native.Operator:
        ports = tensors_only(inputs)
        settled = list(ports.values())
        outputs, first = self._trace(settled)

        def trace(shapes: list[list[int]]) -> Program:
            specs = [it._replace(shape=tuple(shape)) for it, shape in zip(settled, shapes, strict=True)]
            these, program = (outputs, first) if specs == settled else self._trace(specs)
            if [(port, it.dtype) for port, it in these.items()] != [(port, it.dtype) for port, it in outputs.items()]:
                raise refuse(SHAPE_REFUSED, f"for the shapes {shapes} its function returns other outputs or dtypes")
            tensors = [_native.Buffer(it.bits, it.dtype) if isinstance(it, Constant) else it for it in program.tensors]
            return replace(program, tensors=[*tensors])

        def check() -> None:
            place = build.statements.operators[name]
            fault = f"operator `{name}`: its function no longer computes what it did when the graph was compiled, and the"
            error = refuse(RECORDING_CHANGED, f"{fault} run has kept the old values; use an `hsdk.Param`", place)
            try:
                is_same = self._trace(settled)[1] == first
            except Exception as cause:
                raise error from cause
            if not is_same:
                raise error

        build.final_checks.append(check)
        sides = list(ports.items()), list(outputs.items())
        return _native.kernel(*sides, self.period, self.complete_after, build.guarded(name, trace))
