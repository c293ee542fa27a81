"""What `Graph.add` takes, and what each of those is told when its graph is compiled."""

import inspect
import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from . import _dtypes, _native
from ._dtypes import DType
from ._errors import EDGE_MISMATCH, MALFORMED, Error, Place, Statements, caller, for_python, is_users, operators_in, refuse

Memory: TypeAlias = Literal["device", "pinned", "pageable"]
T = TypeVar("T")


class Spec(NamedTuple):
    """The tensors of a port, with nothing left open."""

    shape: tuple[int, ...]
    dtype: str
    memory: str = "device"
    varying: bool = False


Inputs: TypeAlias = Mapping[str, Spec | None]
"""The connected inputs. One that carries Python's objects has `None`."""


@dataclass(frozen=True)
class Tensor:
    """What an operator's output carries. A shape or a dtype that is left out is that of its first input.

    If it is `varying`, a frame may be smaller than the shape.
    """

    shape: int | Sequence[int] | None = None
    dtype: DType = None
    memory: Memory = "device"
    varying: bool = False

    def _settle(self, like: Spec | None) -> Spec:
        shape = like.shape if like and self.shape is None else self.shape
        dtype = like.dtype if like and self.dtype is None else self.dtype
        if shape is None or dtype is None:
            raise refuse(MALFORMED, "its tensors need a `shape` and a `dtype`")
        extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
        if len(extents) > 6 or any(it < 0 for it in extents):
            raise refuse(MALFORMED, f"a shape has up to six extents, none of them negative, unlike {extents}")
        if self.memory not in ("device", "pinned", "pageable"):
            raise refuse(MALFORMED, f"memory is 'device', 'pinned' or 'pageable', not {self.memory!r}")
        return Spec(extents, _dtypes.name_of(dtype), self.memory, self.varying or bool(like and self.shape is None))


@dataclass
class Build:
    """One compilation of a graph, and its run."""

    backend: str
    statements: Statements
    # By operator, the device of each that is known not to be on the first.
    devices: dict[str, int] = field(default_factory=dict)
    # By operator, the latest exception.
    causes: dict[str, BaseException] = field(default_factory=dict)
    # The threads that are inside an operator's Python.
    busy_threads: set[int] = field(default_factory=set)
    # They raise if what a kernel has frozen has changed.
    final_checks: list[Callable[[], None]] = field(default_factory=list)

    def guarded(self, name: str, function: Callable[..., T]) -> Callable[..., T]:
        """For the native module to call, which passes on only the text of an exception."""
        causes, busy = self.causes, self.busy_threads

        def call(*arguments: Any) -> T:
            busy.add(threading.get_ident())
            try:
                return function(*arguments)
            except BaseException as cause:
                causes[name] = cause
                raise
            finally:
                busy.discard(threading.get_ident())

        return call

    def explain(self, refusal: _native.Refusal) -> BaseException:
        """The error for the user, with its lines and its cause."""
        faults = [(code, for_python(message)) for code, message in refusal.args[0]]
        causes = [self._cause(message) for _, message in faults]
        places = [self._place(*fault, cause) for fault, cause in zip(faults, causes, strict=True)]
        error, cause = Error(faults, places), next((it for it in causes if it is not None), None)
        if cause is not None and not isinstance(cause, Exception):
            return cause
        error.__cause__ = cause.__cause__ if isinstance(cause, _native.Refusal) else cause
        error.__suppress_context__ = True
        return error

    def _cause(self, message: str) -> BaseException | None:
        known = (self.causes[it] for it in operators_in(message) if it in self.causes)
        texts = ((it, it.args[0][0][1] if isinstance(it, _native.Refusal) else type(it).__qualname__) for it in known)
        return next((it for it, text in texts if text in message), None)

    def _place(self, code: int, message: str, cause: BaseException | None) -> Place:
        if isinstance(cause, Error) and (cause.filename, cause.lineno) != caller() and is_users(cause.filename):
            return Place(cause.filename, cause.lineno)
        return self.statements.place(code, message) or caller()


class Member(ABC):
    """An operator of any kind."""

    @abstractmethod
    def _inputs(self) -> list[tuple[str, bool]]:
        """The name of each, and whether it is optional."""

    @abstractmethod
    def _make(self, name: str, inputs: Inputs, build: Build) -> _native.Operator: ...


def parameters(function: Callable[..., Any]) -> list[tuple[str, bool]]:
    """Those that can be given by position, each with whether it has a default. `*args` stands for one input."""
    try:
        every = inspect.signature(function).parameters.values()
    except ValueError:
        return [("input", False)]
    named = [it for it in every if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)]
    if not named and any(it.kind == it.VAR_POSITIONAL for it in every):
        return [("input", False)]
    return [(it.name, it.default is not it.empty) for it in named]


def required_parameters(function: Callable[..., Any]) -> list[tuple[str, bool]]:
    return [it for it in parameters(function) if not it[1]]


def tensors_only(inputs: Inputs) -> dict[str, Spec]:
    for port, spec in inputs.items():
        if spec is None:
            cure = "give its producer a `shape` and a `dtype`, or `hsdk.Tensor` as its output"
            raise refuse(EDGE_MISMATCH, f"its input `{port}` takes tensors, but is sent Python objects; {cure}")
    return {port: spec for port, spec in inputs.items() if spec}


def named_results(results: Any) -> dict[str, Any]:
    """By port: `output` for one, `output0` and so on for a tuple, and the keys of a dictionary."""
    if isinstance(results, Mapping):
        return dict(results)
    if isinstance(results, tuple):
        names = getattr(results, "_fields", None) or [f"output{place}" for place in range(len(results))]
        return dict(zip(names, results, strict=True))
    return {} if results is None else {"output": results}
