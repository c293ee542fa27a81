"""Turns an expression into steps. Whatever is read at other elements is stored, and fusion may then undo that."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any, TypeAlias

from . import _program as p
from ._nodes import Node, Shape, constant

Coordinate: TypeAlias = int | None
"""The number of a value, or `~axis` for the computed element's own coordinate, or `None` for zero."""

Index: TypeAlias = tuple[Coordinate, ...]
Evaluation: TypeAlias = Generator[tuple[Node, Index], Coordinate, Coordinate]

_STORED = ("input", "buffer", "table", "reshape", "reduce", "scan", "count")
_ZERO = constant(0, "int32")


def lower(inputs: Sequence[Node], outputs: Sequence[Node], updates: Mapping[Node, Node]) -> p.Program:
    """`updates` has the new value of each buffer, which is written when all else has been computed."""
    lowering = _Lowering(inputs, outputs)
    pending = [(it, len(inputs) + place) for place, it in enumerate(outputs)]
    pending = [(it, tensor) for it, tensor in pending if it.op not in _STORED or lowering.store(it) != tensor]
    staged = {it: lowering.add(p.Scratch(it.shape, it.dtype)) for it in updates}
    pending += [(updates[it], tensor) for it, tensor in staged.items()]
    for shape in dict.fromkeys(it.shape for it, _ in pending):
        lowering.compute([it for it in pending if it[0].shape == shape])
    for buffer, tensor in staged.items():
        source, target = (p.Use(it, buffer.shape) for it in (tensor, lowering.store(buffer)))
        lowering.program.steps.append(p.Compute([p.Source(0)], [0], [source], [target], False))
    return lowering.program


class _Lowering:
    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.program = p.Program([it.shape for it in outputs], [], [])
        self.homes = {it: place for place, it in enumerate(inputs)}
        self._outputs = {it: len(inputs) + place for place, it in enumerate(outputs)}
        self._ports = len(inputs) + len(outputs)

    def add(self, tensor: Any) -> int:
        self.program.tensors.append(tensor)
        return self._ports + len(self.program.tensors) - 1

    def store(self, node: Node) -> int:
        if node not in self.homes:
            self.homes[node] = self._write(node)
        return self.homes[node]

    def _write(self, node: Node) -> int:
        match node.op:
            case "input":
                raise ValueError("it uses a symbolic array of another function, or of an earlier call")
            case "buffer":
                return self.add(node.data)
            case "table":
                return self.add(p.Constant(node.data, node.dtype))
            case "reshape":
                return self.store(node.operands[0])
        is_output = node.op in _STORED and node in self._outputs
        tensor = self._outputs[node] if is_output else self.add(p.Scratch(node.shape, node.dtype))
        if node.op not in _STORED:
            self.compute([(node, tensor)])
            return tensor
        source = p.Use(self.store(node.operands[0]), node.operands[0].shape)
        if node.op == "reduce":
            kept = tuple(it for axis, it in enumerate(source.shape) if axis not in node.data[1])
            self.program.steps.append(p.Reduce(node.data[0], node.data[1], source, p.Use(tensor, kept)))
        else:
            self.program.steps.append((p.Scan if node.op == "scan" else p.Count)(source, p.Use(tensor, node.shape)))
        return tensor

    def compute(self, targets: Sequence[tuple[Node, int]]) -> None:
        shape = targets[0][0].shape
        step = _Step(self, shape)
        results = [step.number(step.evaluate(node, step.index)) for node, _ in targets]
        uses = [p.Use(tensor, shape) for _, tensor in targets]
        self.program.steps.append(p.Compute(step.code, results, step.sources, uses, step.is_indexed))


def _fitted(index: Index, shape: Shape) -> Index:
    """What an index becomes for an operand that is broadcast."""
    return tuple(None if n == 1 else it for it, n in zip(index[len(index) - len(shape) :], shape, strict=True))


def _spread(index: Index, shape: Shape) -> list[tuple[Coordinate, int]]:
    return [it for it in zip(index, shape, strict=True) if it != (None, 1)]


class _Step:
    """The instructions that compute one element."""

    def __init__(self, lowering: _Lowering, shape: Shape) -> None:
        self.index = _fitted(tuple(~axis for axis in range(len(shape))), shape)
        self.code: list[p.Instruction] = []
        self.sources: list[p.Use] = []
        self.is_indexed = False
        self._lowering, self._shape, self._count = lowering, shape, 0
        self._known: dict[tuple[object, Index], Coordinate] = {}

    def _take(self, count: int) -> range:
        self._count += count
        return range(self._count - count, self._count)

    def _emit(self, instruction: p.Instruction) -> int:
        self.code.append(instruction)
        return self._take(1)[0]

    def number(self, value: Coordinate) -> int:
        if value is None:
            return self.number(self.evaluate(_ZERO, ()))
        if value < 0 and (p.Axis, (value,)) not in self._known:
            self._known[p.Axis, (value,)], self.is_indexed = self._emit(p.Axis(~value)), True
        return value if value >= 0 else self.number(self._known[p.Axis, (value,)])

    def evaluate(self, node: Node, index: Index) -> Coordinate:
        """It keeps its own stack, since a long sum is deeper than Python's."""
        stack: list[tuple[tuple[Node, Index], Evaluation]] = []
        value: Coordinate = None
        asked: tuple[Node, Index] | None = (node, index)
        while asked or stack:
            if asked:
                key = (asked[0], () if asked[0].op == "carried" else _fitted(asked[1], asked[0].shape))
                value = self._known.get(key)
                if key not in self._known:
                    stack.append((key, self._value(*key)))
            try:
                asked = stack[-1][1].send(value) if stack else None
            except StopIteration as done:
                asked, value = None, done.value
                self._known[stack.pop()[0]] = value
        return value

    def _value(self, node: Node, index: Index) -> Evaluation:
        """Yields each operand that it needs, and is sent its value."""
        if node.op in _STORED or (node in self._lowering.homes and not node.is_pure and not node.known):
            return self._read(node, index, None, b"")
        match node.op:
            case "axis":
                return index[0]
            case "constant":
                return self._emit(p.Constant(node.data, node.dtype))
            case "param":
                return self._emit(p.Setting(node.data))
            case "broadcast":
                return (yield node.operands[0], index)
            case "widen":
                return (yield node.operands[0], index[: len(node.operands[0].shape)])
            case "cast":
                return self._emit(p.Cast(self.number((yield node.operands[0], index)), node.dtype))
            case "apply":
                operands = []
                for operand in node.operands:
                    operands.append(self.number((yield operand, index)))
                return self._emit(p.Apply(node.data, operands))
            case "gather":
                return (yield from self._gather(node, index))
            case "fold":
                return self._fold(node, index)
        raise ValueError("it uses the state or the counter of a `fold` after its end")

    def _gather(self, node: Node, index: Index) -> Evaluation:
        base, *coordinates = node.operands
        there: Index = ()
        for coordinate in coordinates:
            there += ((yield coordinate, index),)
        is_inside = all(0 <= it.bounds[0] and it.bounds[1] < n for it, n in zip(coordinates, base.shape, strict=True))
        # Each element of a view with new axes of length one is needed once.
        is_same = _spread(_fitted(there, base.shape), base.shape) == _spread(self.index, self._shape)
        if is_inside and (base.is_pure or base.op in ("gather", *_STORED) or is_same):
            return (yield base, there)
        return self._read(base, there, *node.data)

    def _read(self, node: Node, index: Index, border: str | None, fill: bytes) -> int:
        tensor = self._lowering.store(node)
        if _spread(index, node.shape) == _spread(self.index, self._shape):
            use = p.Use(tensor, self._shape)
            if use not in self.sources:
                self.sources.append(use)
            return self._emit(p.Source(self.sources.index(use)))
        return self._emit(p.Read([self.number(it) for it in index], p.Use(tensor, node.shape), border, fill))

    def _fold(self, node: Node, index: Index) -> int:
        loop, place = node.data
        if (loop, index) not in self._known:
            initial = [self.number(self.evaluate(it, index)) for it in loop.initial]
            code, known, self.code = self.code, self._known, []
            self._known = known | {(it, ()): n for it, n in zip(loop.carried, self._take(len(loop.carried)), strict=True)}
            results = [self.number(self.evaluate(it, index)) for it in loop.next]
            code.append(p.Loop(self.code, len(loop.trips), initial, results))
            self.code, self._known = code, known
            known[loop, index] = self._take(len(results))[0]
        first: int = self.number(self._known[loop, index]) + place
        return first
