"""The expression that a traced function builds. Each node stands for a whole array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from . import _dtypes
from ._dtypes import INTEGERS, PARTS

Shape: TypeAlias = tuple[int, ...]
Bounds: TypeAlias = tuple[int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    op: str
    shape: Shape
    dtype: str
    operands: tuple["Node", ...] = ()
    data: Any = None
    # The least and the greatest value of an integer, if they are known to be closer than those of its type.
    known: Bounds | None = None
    # The folds whose state or counter it depends on.
    loops: frozenset[object] = frozenset()
    # Whether it reads no memory, and so is best computed wherever it is needed.
    is_pure: bool = False

    @property
    def bounds(self) -> Bounds:
        return self.known or _dtypes.limits(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Operand: TypeAlias = Any
"""A node, an array or a list, or a number. Python's numbers and lists of floats take the type of the other operands."""


def _pointwise(op: str, dtype: str, operands: Sequence[Node], data: Any, bounds: Bounds | None) -> Node:
    if bounds and not _dtypes.limits(dtype)[0] <= bounds[0] <= bounds[1] <= _dtypes.limits(dtype)[1]:
        bounds = None
    shape = np.broadcast_shapes(*(it.shape for it in operands))
    loops = frozenset().union(*(it.loops for it in operands))
    return Node(op, shape, dtype, tuple(operands), data, bounds, loops, all(it.is_pure for it in operands))


def _bounds(function: str, operands: Sequence[Node]) -> Bounds | None:
    (low, high), (other_low, other_high) = operands[0].bounds, operands[-1].bounds
    match function:
        case "add":
            return low + other_low, high + other_high
        case "sub":
            return low - other_high, high - other_low
        case "mul":
            products = [a * b for a in (low, high) for b in (other_low, other_high)]
            return min(products), max(products)
        case "div" if low >= 0 and other_low > 0:
            return low // other_high, high // other_low
        case "rem" if low >= 0 and other_low > 0:
            return 0, min(high, other_high - 1)
        case "min":
            return min(low, other_low), min(high, other_high)
        case "max":
            return max(low, other_low), max(high, other_high)
    return None


def apply(function: str, *operands: Node, dtype: str | None = None) -> Node:
    """One of the kernel's own functions. By default it gives the type of its first operand."""
    dtype = dtype or operands[0].dtype
    is_bounded = operands and all(it in INTEGERS for it in (dtype, operands[0].dtype))
    return _pointwise("apply", dtype, operands, function, _bounds(function, operands) if is_bounded else None)


def constant(values: Any, dtype: str) -> Node:
    if dtype == "bool":
        return cast(constant(values, "uint8"), "bool")
    bits, shape = _dtypes.to_bytes(values, dtype), np.shape(values)
    bounds = (int(np.min(values)), int(np.max(values))) if dtype in INTEGERS and bits else None
    return Node("table" if shape else "constant", shape, dtype, data=bits, known=bounds, is_pure=not shape)


def axis(extent: int, behind: int) -> Node:
    """The positions along an axis that has so many others behind it."""
    return Node("axis", (extent,) + (1,) * behind, "int32", known=(0, max(extent - 1, 0)), is_pure=True)


def cast(node: Node, dtype: str) -> Node:
    if node.dtype == dtype:
        return node
    if node.dtype in PARTS and dtype not in PARTS:
        raise TypeError(f"a {node.dtype} cannot become a {dtype}; take its `real`, `imag` or `abs`")
    if dtype == "bool":
        return apply("ne", node, constant(0, node.dtype), dtype="bool")
    if dtype in PARTS:
        return apply("complex", *(cast(it, PARTS[dtype]) for it in parts(node)), dtype=dtype)
    keeps_bounds = dtype in INTEGERS and node.dtype in [*INTEGERS, "bool"]
    return _pointwise("cast", dtype, [node], None, node.bounds if keeps_bounds else None)


def parts(node: Node) -> tuple[Node, Node]:
    if node.dtype not in PARTS:
        return node, broadcast(constant(0, node.dtype), node.shape)
    return apply("real", node, dtype=PARTS[node.dtype]), apply("imag", node, dtype=PARTS[node.dtype])


def broadcast(node: Node, shape: Shape) -> Node:
    if np.broadcast_shapes(node.shape, shape) != shape:
        raise ValueError(f"the shape {node.shape} cannot be broadcast to {shape}")
    return Node("broadcast", shape, node.dtype, (node,), None, node.known, node.loops, node.is_pure)


def _typed(operand: Operand) -> Operand:
    if isinstance(operand, np.ndarray | np.generic):
        return constant(operand, _dtypes.name_of(operand.dtype, True))
    is_list_of_integers = isinstance(operand, list | tuple) and _dtypes.default_for(operand) in INTEGERS
    return constant(operand, _dtypes.default_for(operand)) if is_list_of_integers else operand


def unify(*operands: Operand, at_least: str = "bool") -> list[Node]:
    """Gives them one type, whose kind is at least that of this one."""
    typed = [_typed(it) for it in operands]
    strong = [it.dtype for it in typed if isinstance(it, Node)]
    dtype = _dtypes.promote(strong, [_dtypes.default_for(it) for it in typed if not isinstance(it, Node)] + [at_least])
    return [cast(it, dtype) if isinstance(it, Node) else constant(it, dtype) for it in typed]


def node_of(operand: Operand) -> Node:
    return unify(operand)[0]


def storable(node: Node) -> Node:
    """Memory holds a bool as a byte."""
    return cast(node, "uint8") if node.dtype == "bool" else node


def whole(node: Node) -> Node:
    """For work that needs other elements than the one at hand."""
    if node.loops:
        raise TypeError("what depends on a `fold`'s state or counter cannot be indexed, reshaped or reduced inside it")
    return storable(node)
