"""What outlasts a frame: values that the host sets, and arrays that kernels keep."""

from contextvars import ContextVar
from typing import Any

import numpy as np

from . import _dtypes, _native, _nodes
from ._array import IS_IN_FOLD, Array, unwrap
from ._dtypes import DType
from ._nodes import Node

UPDATES: ContextVar[dict[Node, Node]] = ContextVar("updates")
"""The new value of each state that the function being traced has assigned to."""


def _name(value: Any, dtype: DType) -> str:
    if dtype is None:
        dtype = value.dtype if isinstance(value, np.ndarray | np.generic) else _dtypes.default_for(value)
    return _dtypes.name_of(dtype)


class Param(Array):
    """A number on the device, which any thread may set while the graph runs. A `Map` computes with it as with any other."""

    def __init__(self, value: complex, dtype: DType = "float32") -> None:
        name = _dtypes.name_of(dtype)
        self._param = _native.Param(_dtypes.to_bytes(value, name), name)
        super().__init__(Node("param", (), name, data=self._param))

    def set(self, value: complex) -> None:
        """Each launch after this sees the value, and none sees a change midway."""
        self._param.set(_dtypes.to_bytes(value, self._node.dtype))


class State:
    """An array on the device that lasts from frame to frame. A `Map`'s function reads its `value`, and assigns to that."""

    def __init__(self, initial: Any, dtype: DType = None) -> None:
        name = _name(initial, dtype)
        self._node = Node("buffer", np.shape(initial), name, data=_native.Buffer(_dtypes.to_bytes(initial, name), name))

    @property
    def value(self) -> Array:
        return Array(_updates().get(self._node, self._node))

    @value.setter
    def value(self, value: Any) -> None:
        if IS_IN_FOLD.get():
            raise TypeError("a state cannot be assigned to inside a `fold`; carry its value, and assign the fold's result")
        old = self._node
        new = _nodes.unify(old, unwrap(value))[1]
        if new.dtype != old.dtype:
            raise TypeError(f"the state is a {old.dtype}, but is given a {new.dtype}; convert that with `astype`")
        _updates()[old] = _nodes.broadcast(new, old.shape)


class Flag(State):
    """What a region's `until` and `only_if` look at: one `uint32`, which is raised while it is not zero."""

    def __init__(self) -> None:
        self._flag = _native.Flag()
        self._node = Node("buffer", (), "uint32", data=self._flag.word())
        self._trips = Node("buffer", (), "uint32", data=self._flag.trips())

    @property
    def trips(self) -> Array:
        """How many trips the latest launch of its `until` region has finished."""
        return Array(self._trips)


def _updates() -> dict[Node, Node]:
    updates = UPDATES.get(None)
    if updates is None:
        raise TypeError("a state's `value` lies on the device, and is only for a `Map`'s function; emit it to see it")
    return updates
