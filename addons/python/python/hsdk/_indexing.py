"""Indexed reads, and the views that are made of them."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ._dtypes import INTEGERS, limits, to_bytes
from ._nodes import Node, Operand, Shape, axis, broadcast, cast, constant, node_of, unify, whole
from ._pointwise import add, clip, compare, multiply, subtract, where

RULES = ("clamp", "mirror", "wrap")


def indices(shape: Shape) -> list[Node]:
    return [axis(extent, len(shape) - 1 - place) for place, extent in enumerate(shape)]


def gather(base: Node, index: Sequence[Node], shape: Shape, border: Any = None) -> Node:
    """The elements of `base` at coordinates that are broadcast to the shape."""
    stored, is_rule = whole(base), border is None or isinstance(border, str)
    rule = (border, b"") if is_rule else ("constant", to_bytes(border, stored.dtype))
    loops = frozenset().union(*(it.loops for it in index))
    is_pure = border is None and all(it.is_pure for it in (stored, *index))
    read = Node("gather", shape, stored.dtype, (stored, *index), rule, None, loops, is_pure)
    if is_rule and stored.known and stored.dtype in INTEGERS:
        read = clip(read, *stored.known)
    return cast(read, base.dtype)


def _coordinate(key: Any, extent: int, has_border: bool) -> Node:
    """A number counts from the end if it is negative, unless a border says what lies there."""
    if not isinstance(key, Node):
        key = np.asarray(key)
        if key.dtype.kind in "iu" and not has_border:
            if key.size and not -extent <= key.min() <= key.max() < extent:
                raise IndexError(f"the index {key} lies beyond an axis of length {extent}")
            key = key.astype(np.int64) % extent
    node = node_of(key)
    if node.dtype not in INTEGERS:
        cure = "use `np.where` for a mask" if node.dtype == "bool" else "convert it with `astype(np.int32)`"
        raise IndexError(f"an index must be an integer, not a {node.dtype}; {cure}")
    low, high = limits("int32")
    if node.bounds[0] < low or node.bounds[1] > high:
        node = clip(node, max(low, node.bounds[0]), high)
    if node.op == "table" and not has_border:
        node = clip(node, 0, extent - 1)
    return cast(node, "int32")


def _range(key: slice, extent: int, has_border: bool) -> range:
    if has_border and not all(it is None or 0 <= it <= extent for it in (key.start, key.stop)):
        raise IndexError(f"a slice cannot reach into a border; index with `np.arange({key.start}, {key.stop})`")
    return range(*key.indices(extent))


def subscript(base: Node, key: Any, border: Any = None) -> Node:
    """As in NumPy, for numbers, slices, `None`, `...` and arrays of integers."""
    keys = list(key) if isinstance(key, tuple) else [key]
    missing = len(base.shape) - sum(it is not None and it is not ... for it in keys)
    ellipses = [place for place, it in enumerate(keys) if it is ...] or [len(keys)]
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"these are too many indices for the shape {base.shape}")
    keys[ellipses[0] : ellipses[0] + 1] = [slice(None)] * missing

    extents = iter(base.shape)
    # A range stands for an axis of the result.
    items: list[range | Node | None] = []
    for it in keys:
        if isinstance(it, slice):
            items.append(_range(it, next(extents), border is not None))
        else:
            items.append(None if it is None else _coordinate(it, next(extents), border is not None))
    arrays = [place for place, it in enumerate(items) if isinstance(it, Node)]
    picked = np.broadcast_shapes(*(it.shape for it in items if isinstance(it, Node)))
    ranges = [1 if it is None else len(it) for it in items if not isinstance(it, Node)]
    # Even a `...` that stands for no axis separates arrays.
    are_adjacent = arrays and arrays[-1] - arrays[0] < len(arrays) and not arrays[0] < ellipses[0] <= arrays[-1]
    first = arrays[0] if are_adjacent else 0
    shape = (*ranges[:first], *picked, *ranges[first:])

    positions, behind = indices(shape), len(ranges) - first
    others = iter(positions[:first] + positions[first + len(picked) :])
    index = []
    for item in items:
        if isinstance(item, Node):
            index.append(_widened(item, behind))
        elif (position := next(others)) and item is not None:
            position = position if item.step == 1 else multiply(position, item.step)
            index.append(add(position, item.start) if item.start else position)
    return gather(base, index, shape, border)


def _widened(node: Node, behind: int) -> Node:
    """With so many more axes of length one."""
    if not (behind and node.shape):
        return node
    return Node("widen", node.shape + (1,) * behind, node.dtype, (node,), None, node.known, node.loops, node.is_pure)


def transpose(base: Node, axes: Sequence[int] | None = None) -> Node:
    rank = len(base.shape)
    order = tuple(reversed(range(rank))) if axes is None else normalize_axis_tuple(tuple(axes), rank)
    if len(order) != rank:
        raise ValueError(f"{order} is no order of {rank} axes")
    shape = tuple(base.shape[it] for it in order)
    return gather(base, [indices(shape)[order.index(it)] for it in range(rank)], shape)


def moveaxis(base: Node, source: int | Sequence[int], destination: int | Sequence[int]) -> Node:
    # Each axis of this array is as long as its number.
    return transpose(base, np.moveaxis(np.empty(range(len(base.shape))), source, destination).shape)


def flip(base: Node, axis: int | Sequence[int] | None = None) -> Node:
    every = range(len(base.shape))
    axes = every if axis is None else normalize_axis_tuple(axis, len(every))
    return subscript(base, tuple(slice(None, None, -1 if it in axes else 1) for it in every))


def roll(base: Node, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Node:
    if axis is None:
        return reshape(roll(reshape(base, -1), shift, 0), base.shape)
    index = indices(base.shape)
    for by, along in np.broadcast(shift, axis):
        index[along] = subtract(index[along], operator.index(by) % base.shape[along])
    return gather(base, index, base.shape, "wrap")


def reshape(base: Node, shape: int | Sequence[int]) -> Node:
    wanted = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    free = base.size // max(-math.prod(wanted), 1)
    settled = tuple(free if it == -1 else it for it in wanted)
    if math.prod(settled) != base.size or wanted.count(-1) > 1 or any(it < 0 for it in settled):
        raise ValueError(f"the shape {base.shape} cannot become {wanted}")
    stored = whole(base)
    return base if settled == base.shape else cast(Node("reshape", settled, stored.dtype, (stored,)), base.dtype)


def expand_dims(base: Node, axis: int | Sequence[int]) -> Node:
    rank = len(base.shape) + int(np.size(axis))
    new = normalize_axis_tuple(axis, rank)
    return subscript(base, tuple(None if it in new else slice(None) for it in range(rank)))


def squeeze(base: Node, axis: int | Sequence[int] | None = None) -> Node:
    ones = [place for place, it in enumerate(base.shape) if it == 1]
    gone = ones if axis is None else normalize_axis_tuple(axis, len(base.shape))
    return reshape(base, [it for place, it in enumerate(base.shape) if place not in gone])


def concatenate(arrays: Sequence[Operand], axis: int = 0) -> Node:
    nodes = unify(*arrays)
    axis = normalize_axis_index(axis, len(nodes[0].shape))
    if len({(*it.shape[:axis], len(it.shape), *it.shape[axis + 1 :]) for it in nodes}) > 1:
        raise ValueError(f"the shapes {[it.shape for it in nodes]} differ on another axis than {axis}")
    shape = (*nodes[0].shape[:axis], sum(it.shape[axis] for it in nodes), *nodes[0].shape[axis + 1 :])
    joined, start = constant(0, nodes[0].dtype), 0
    for node in (it for it in nodes if it.shape[axis]):
        index = indices(shape)
        place, index[axis] = index[axis], clip(subtract(index[axis], start), 0, node.shape[axis] - 1)
        part = node if node.shape[axis] == 1 else gather(node, index, shape)
        joined, start = where(compare("lt", place, start), joined, part) if start else part, start + node.shape[axis]
    return broadcast(joined, shape)


def stack(arrays: Sequence[Operand], axis: int = 0) -> Node:
    return concatenate([expand_dims(it, axis) for it in unify(*arrays)], axis)
