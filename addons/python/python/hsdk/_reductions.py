"""Work that makes few elements of many, and loops."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ._dtypes import FLOATS, INTEGERS, DType, limits, name_of
from ._indexing import gather, indices, reshape, transpose
from ._nodes import Node, Operand, Shape, apply, broadcast, cast, node_of, storable, unify, whole
from ._pointwise import absolute, add, clip, divide, multiply, subtract

Axes: TypeAlias = int | Sequence[int] | None


def _axes(node: Node, axis: Axes) -> tuple[int, ...]:
    return tuple(range(len(node.shape))) if axis is None else normalize_axis_tuple(axis, len(node.shape))


def _count(node: Node, axis: Axes) -> int:
    return math.prod(node.shape[it] for it in _axes(node, axis))


def _reduce(kind: str, node: Node, axis: Axes, keepdims: bool, dtype: str) -> Node:
    axes = _axes(node, axis)
    if kind != "sum" and node.dtype.startswith("complex"):
        raise TypeError(f"complex numbers have no `{kind}`")
    shape = tuple(1 if place in axes else it for place, it in enumerate(node.shape) if keepdims or place not in axes)
    return Node("reduce", shape, dtype, (whole(node),), (kind, axes))


def _summed_as(node: Node, dtype: DType) -> Node:
    if dtype is not None:
        return cast(node, name_of(dtype))
    if node.dtype in [*INTEGERS, "bool"]:
        return cast(node, "uint64" if node.dtype.startswith("u") else "int64")
    return node


def total(node: Node, axis: Axes = None, dtype: DType = None, keepdims: bool = False) -> Node:
    wide = _summed_as(node, dtype)
    # The reduction widens small integers by itself, so they need not be stored wide.
    return _reduce("sum", node if dtype is None else wide, axis, keepdims, wide.dtype)


def mean(node: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    if node.dtype in FLOATS[:2]:
        return cast(divide(_reduce("sum", node, axis, keepdims, "float32"), _count(node, axis)), node.dtype)
    return divide(total(node, axis, None, keepdims), _count(node, axis))


def variance(node: Node, axis: Axes = None, ddof: int = 0, keepdims: bool = False) -> Node:
    wide = cast(node, "float32") if node.dtype in FLOATS[:2] else node
    deviation = absolute(subtract(wide, mean(wide, axis, True)))
    result = divide(total(multiply(deviation, deviation), axis, None, keepdims), _count(node, axis) - ddof)
    return result if wide is node else cast(result, node.dtype)


def extreme(kind: str, node: Node, axis: Axes = None, keepdims: bool = False) -> Node:
    return cast(_reduce(kind, node, axis, keepdims, storable(node).dtype), node.dtype)


def position(kind: str, node: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    # The clip changes no value, and shows that it will do as an index.
    return clip(_reduce(kind, node, axis, keepdims, "int64"), 0, _count(node, axis) - 1)


def cumsum(node: Node, axis: int | None = None, dtype: DType = None) -> Node:
    if axis is None:
        return cumsum(reshape(node, -1), 0, dtype)
    order = list(range(len(node.shape)))
    axis = normalize_axis_index(axis, len(order))
    if axis != order[-1]:
        order[axis], order[-1] = order[-1], axis
        return transpose(cumsum(transpose(node, order), -1, dtype), order)
    summed = whole(_summed_as(node, dtype))
    return Node("scan", summed.shape, summed.dtype, (summed,))


def histogram(bins: Node, length: int) -> Node:
    if bins.dtype not in [*INTEGERS, "bool"]:
        raise TypeError(f"a bin is an integer, not a {bins.dtype}")
    return Node("count", (length,), "uint32", (whole(bins),))


@dataclass(eq=False)
class Loop:
    trips: range
    initial: list[Node]
    # The state inside it, and then the counter.
    carried: list[Node] = field(default_factory=list)
    next: list[Node] = field(default_factory=list)


def fold(trips: range, initial: Sequence[Operand], step: Callable[[list[Node], Node], Sequence[Operand]]) -> list[Node]:
    if len(trips) > limits("int32")[1]:
        raise ValueError(f"{trips} is too long for a `fold`")
    first = [node_of(it) for it in initial]
    for _ in range(2):
        loop = Loop(trips, [storable(it) for it in first])
        inside = frozenset([loop])
        trip = Node("carried", (), "int32", known=(0, max(len(trips) - 1, 0)), loops=inside)
        loop.carried = [Node("carried", it.shape, it.dtype, loops=inside) for it in loop.initial] + [trip]
        state = [cast(it, like.dtype) for it, like in zip(loop.carried, first, strict=False)]
        counter = trip if trips.step == 1 else multiply(trip, trips.step)
        results = step(state, add(counter, trips.start) if trips.start else counter)
        if len(results) != len(state):
            raise ValueError(f"a `fold` that carries {len(state)} values returns {len(results)}")
        last = [unify(old, new)[1] for old, new in zip(state, results, strict=True)]
        if all(old.dtype == new.dtype for old, new in zip(first, last, strict=True)):
            break
        first = [cast(old, new.dtype) for old, new in zip(first, last, strict=True)]
    else:
        raise TypeError("the dtype of a `fold`'s state keeps changing; convert it with `astype`")
    loop.next = [storable(it) for it in last]
    shape: Shape = np.broadcast_shapes(*(it.shape for it in first + last))
    outer = frozenset().union(*(it.loops for it in first + last)) - inside
    ends = (Node("fold", shape, it.dtype, data=(loop, place), loops=outer) for place, it in enumerate(loop.next))
    return [cast(it, like.dtype) for it, like in zip(ends, first, strict=True)]


def matmul(x: Operand, y: Operand) -> Node:
    left, right = unify(x, y, at_least="int32")
    if not left.shape or len(right.shape) not in (1, 2):
        raise ValueError("the right side of `@` must have one or two axes, and the left at least one")
    if left.shape[-1] != right.shape[0]:
        raise ValueError(f"the shapes {left.shape} and {right.shape} cannot be multiplied")
    shape, rows = left.shape[:-1] + right.shape[1:], len(left.shape) - 1
    index, dtype = indices(shape), "float32" if left.dtype in FLOATS[:2] else left.dtype

    def step(state: list[Node], k: Node) -> list[Node]:
        factors = gather(left, [*index[:rows], k], shape), gather(right, [k, *index[rows:]], shape)
        return [add(state[0], apply("mul", *(cast(it, dtype) for it in factors)))]

    return broadcast(cast(fold(range(right.shape[0]), [cast(node_of(0), dtype)], step)[0], left.dtype), shape)
