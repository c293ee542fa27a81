"""The base of the ready-made operators, and those that move tensors about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from . import _native
from ._members import Build, Inputs, Member, tensors_only
from ._options import Path


class Stock(Member):
    """An operator of `hsdk-ops`. The native module knows it by the name of its class, and reads its fields."""

    _ports: ClassVar[tuple[str, ...]] = ("input",)

    def _inputs(self) -> list[tuple[str, bool]]:
        return [(it, False) for it in self._ports]

    def _make(self, name: str, inputs: Inputs, build: Build) -> _native.Operator:
        kind = next(it for it in type(self).__mro__ if Stock in it.__bases__).__name__
        return _native.stock(kind, self, next(iter(tensors_only(inputs).values()), None))


@dataclass(frozen=True)
class Upload(Stock):
    """Copies a tensor from pinned or pageable memory to the device."""


@dataclass(frozen=True)
class Download(Stock):
    """Copies a tensor from the device to pinned memory."""


@dataclass(frozen=True)
class Duplicate(Stock):
    """Copies a tensor into a slot of its own."""


@dataclass(frozen=True)
class Reshape(Stock):
    shape: Sequence[int]


@dataclass(frozen=True)
class Record(Stock):
    """Keeps each tensor in an MCAP file, which must not exist yet."""

    path: Path


@dataclass(frozen=True)
class Replay(Stock):
    """Emits what a `Record` has kept, on the device, at the recorded pace."""

    path: Path
    full_speed: bool = False
    _ports = ()
