"""The symbolic array that a `Map`'s function computes on."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, NoReturn

import numpy as np

from . import _dtypes, _indexing, _nodes, _pointwise, _reductions
from ._dtypes import DType
from ._errors import SHAPE_REFUSED, refuse
from ._nodes import Node, Shape
from ._reductions import Axes

IS_IN_FOLD = ContextVar("is_in_fold", default=False)


def unwrap(value: Any) -> Any:
    """Nodes in the place of arrays, and Python's floats in that of NumPy's doubles, so that those widen nothing."""
    if isinstance(value, Array):
        return value._node
    if isinstance(value, tuple):
        return tuple(map(unwrap, value))
    if isinstance(value, list):
        return list(map(unwrap, value))
    return value.item() if isinstance(value, np.float64 | np.complex128) else value


_UFUNCS: dict[str, Callable[..., Node]] = _pointwise.UFUNCS | {"matmul": _reductions.matmul}


def _unary(name: str) -> Callable[["Array"], "Array"]:
    return lambda self: Array(_UFUNCS[name](self._node))


def _binary(name: str) -> Callable[["Array", Any], "Array"]:
    return lambda self, other: Array(_UFUNCS[name](self._node, unwrap(other)))


def _reflected(name: str) -> Callable[["Array", Any], "Array"]:
    return lambda self, other: Array(_UFUNCS[name](unwrap(other), self._node))


class Array:
    """An array whose values are not known yet. It has NumPy's operators, and NumPy's functions take it."""

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._node.size

    @property
    def dtype(self) -> DType:
        return _dtypes.public(self._node.dtype)

    @property
    def T(self) -> "Array":
        return self.transpose()

    @property
    def real(self) -> "Array":
        return Array(_nodes.parts(self._node)[0])

    @property
    def imag(self) -> "Array":
        return Array(_nodes.parts(self._node)[1])

    def __repr__(self) -> str:
        return f"hsdk.Array(shape={self.shape}, dtype={self.dtype})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> "Array":
        return Array(_indexing.subscript(self._node, unwrap(key)))

    def border(self, border: str | complex) -> "Bordered":
        """Says what lies beyond its ends, so that any index can be read: "clamp", "mirror", "wrap" or a constant."""
        if isinstance(border, str) and border not in _indexing.RULES:
            raise ValueError(f"a border is a number, or one of {_indexing.RULES}, not {border!r}")
        return Bordered(self._node, unwrap(border))

    def astype(self, dtype: DType) -> "Array":
        """A float saturates to an integer, and a NaN gives 0."""
        return Array(_nodes.cast(self._node, _dtypes.name_of(dtype, allow_bool=True)))

    def reshape(self, *shape: Any) -> "Array":
        return Array(_indexing.reshape(self._node, shape[0] if len(shape) == 1 else shape))

    def ravel(self) -> "Array":
        return self.reshape(-1)

    flatten = ravel

    def squeeze(self, axis: Axes = None) -> "Array":
        return Array(_indexing.squeeze(self._node, axis))

    def transpose(self, *axes: Any) -> "Array":
        order = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes or None
        return Array(_indexing.transpose(self._node, order))

    def swapaxes(self, axis1: int, axis2: int) -> "Array":
        order = list(range(self.ndim))
        order[axis1], order[axis2] = order[axis2], order[axis1]
        return self.transpose(order)

    def copy(self) -> "Array":
        return self

    def clip(self, min: Any = None, max: Any = None) -> "Array":
        return Array(_pointwise.clip(self._node, unwrap(min), unwrap(max)))

    def round(self, decimals: int = 0) -> "Array":
        if decimals and self._node.dtype not in _dtypes.FLOATS:
            raise TypeError("only floats can be rounded to `decimals`")
        scale = 10.0**decimals
        return (self * scale).round() / scale if decimals else Array(_UFUNCS["rint"](self._node))

    conj = _unary("conjugate")

    def sum(self, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False) -> "Array":
        return Array(_reductions.total(self._node, axis, dtype, keepdims))

    def mean(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return Array(_reductions.mean(self._node, axis, keepdims))

    def var(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> "Array":
        return Array(_reductions.variance(self._node, axis, ddof, keepdims))

    def std(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> "Array":
        return Array(_UFUNCS["sqrt"](_reductions.variance(self._node, axis, ddof, keepdims)))

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        """It passes over NaNs, as `np.nanmin` does."""
        return Array(_reductions.extreme("min", self._node, axis, keepdims))

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        """It passes over NaNs, as `np.nanmax` does."""
        return Array(_reductions.extreme("max", self._node, axis, keepdims))

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> "Array":
        """It passes over NaNs, as `np.nanargmin` does."""
        return Array(_reductions.position("argmin", self._node, axis, keepdims))

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> "Array":
        """It passes over NaNs, as `np.nanargmax` does."""
        return Array(_reductions.position("argmax", self._node, axis, keepdims))

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self.astype(bool).max(axis, keepdims=keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self.astype(bool).min(axis, keepdims=keepdims)

    def cumsum(self, axis: int | None = None, dtype: DType = None) -> "Array":
        return Array(_reductions.cumsum(self._node, axis, dtype))

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("power"), _reflected("power")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _binary("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _binary("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _binary("left_shift"), _reflected("left_shift")
    __rshift__, __rrshift__ = _binary("right_shift"), _reflected("right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("invert")
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Array":
        if method != "__call__" or ufunc.__name__ not in _UFUNCS or options:
            how = f"with `{'`, `'.join(options)}`" if options else "" if method == "__call__" else f"as `{method}`"
            raise TypeError(f"a kernel cannot run `np.{ufunc.__name__}` {how}".strip())
        return Array(_UFUNCS[ufunc.__name__](*unwrap(inputs)))

    def __array_function__(self, function: Any, _: Any, arguments: Sequence[Any], options: dict[str, Any]) -> "Array":
        name = _ALIASES.get(function.__name__, function.__name__)
        if name in _FUNCTIONS:
            return Array(_FUNCTIONS[name](*unwrap(arguments), **{key: unwrap(it) for key, it in options.items()}))
        if not (isinstance(arguments[0], Array) and hasattr(Array, name)):
            raise TypeError(f"a kernel cannot run `np.{function.__name__}`")
        found = getattr(arguments[0], name)
        result: Array = found(*arguments[1:], **options) if callable(found) else found
        return result

    def __bool__(self) -> NoReturn:
        raise refuse(
            SHAPE_REFUSED,
            "`if` cannot ask a symbolic value, which is not known yet; write `hsdk.where(condition, a, b)`, with `&`, `|`"
            " and `~` for `and`, `or` and `not`, and `np.minimum` and `np.maximum` for `min` and `max`",
        )

    def __float__(self, *_: Any, **__: Any) -> NoReturn:
        raise refuse(
            SHAPE_REFUSED,
            "a symbolic value is no number yet; use NumPy's functions for those of `math`, `astype` for `int` and"
            " `float`, `hsdk.fold` for a loop, and `hsdk.constant(table)[i]` to look it up",
        )

    __int__ = __index__ = __complex__ = __array__ = __float__

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise refuse(SHAPE_REFUSED, "a symbolic array cannot be changed; make a new one, as with `hsdk.where`")


class Bordered:
    """An array that can be read at any index."""

    def __init__(self, node: Node, border: str | complex) -> None:
        self._node, self._border = node, border

    def __getitem__(self, key: Any) -> Array:
        return Array(_indexing.subscript(self._node, unwrap(key), self._border))


def _full_like(like: Node, value: Any, dtype: DType = None) -> Node:
    name = like.dtype if dtype is None else _dtypes.name_of(dtype, allow_bool=True)
    return _nodes.broadcast(_nodes.constant(value, name), like.shape)


_ALIASES = {"amin": "min", "amax": "max", "around": "round", "permute_dims": "transpose"}
_ALIASES |= {f"nan{it}": it for it in ("min", "max", "argmin", "argmax")}
_FUNCTIONS: dict[str, Callable[..., Node]] = {
    "where": _pointwise.where,
    "clip": lambda a, a_min=None, a_max=None, min=None, max=None: _pointwise.clip(_pointwise.clip(a, a_min, a_max), min, max),
    "transpose": _indexing.transpose,
    "moveaxis": _indexing.moveaxis,
    "flip": _indexing.flip,
    "roll": _indexing.roll,
    "stack": _indexing.stack,
    "concatenate": _indexing.concatenate,
    "expand_dims": _indexing.expand_dims,
    "broadcast_to": lambda node, shape: _nodes.broadcast(node, tuple(shape)),
    "full_like": _full_like,
    "zeros_like": partial(_full_like, value=0),
    "ones_like": partial(_full_like, value=1),
    "angle": lambda node: _UFUNCS["arctan2"](*reversed(_nodes.parts(node))),
}


def where(condition: Any, then: Any, otherwise: Any) -> Array:
    """What stands for `if`: `then` where the condition holds, and `otherwise` elsewhere."""
    return Array(_pointwise.where(*unwrap((condition, then, otherwise))))


def constant(values: Any, dtype: DType = None) -> Array:
    """Host values as a symbolic array, which a symbolic index can read."""
    node = _nodes.node_of(values) if dtype is None else _nodes.constant(values, _dtypes.name_of(dtype, allow_bool=True))
    return Array(node)


def indices(shape: Sequence[int]) -> tuple[Array, ...]:
    """For each axis, the `int32` coordinate of each element of an array of this shape."""
    extents = tuple(map(operator.index, shape))
    return tuple(Array(_nodes.broadcast(it, extents)) for it in _indexing.indices(extents))


def histogram(bins: Array, length: int) -> Array:
    """How often each of the numbers below `length` occurs, as `uint32`s. Other numbers are not counted."""
    return Array(_reductions.histogram(bins._node, operator.index(length)))


def iteration() -> Array:
    """Which of a region's `repeat`s this is, counted from zero."""
    return Array(_nodes.apply("iteration", dtype="int32"))


def fold(trips: range, initial: Any, step: Callable[[Any, Array], Any]) -> Any:
    """A loop inside the kernel. `step` gets the state and each number, and returns the next state.

    The state is a value or a tuple of them, and each element has its own.
    """
    is_tuple = isinstance(initial, tuple)

    def wrapped(nodes: list[Node]) -> Any:
        return tuple(map(Array, nodes)) if is_tuple else Array(nodes[0])

    def unwrapped(state: Any) -> Any:
        return unwrap(state if is_tuple else (state,))

    token = IS_IN_FOLD.set(True)
    try:
        return wrapped(_reductions.fold(trips, unwrapped(initial), lambda it, k: unwrapped(step(wrapped(it), Array(k)))))
    finally:
        IS_IN_FOLD.reset(token)
