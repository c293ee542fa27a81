"""A traced function as steps of kernels, which `kernel/program.rs` reads."""

from dataclasses import dataclass
from typing import TypeAlias

from . import _native
from ._nodes import Shape


@dataclass
class Use:
    """The elements of a tensor, in a shape. The inputs are numbered first, then the outputs, and then the rest."""

    tensor: int
    shape: Shape


@dataclass
class Apply:
    function: str
    operands: list[int]


@dataclass
class Constant:
    bits: bytes
    dtype: str


@dataclass
class Cast:
    converted: int
    dtype: str


@dataclass
class Source:
    source: int


@dataclass
class Axis:
    axis: int


@dataclass
class Read:
    index: list[int]
    of: Use
    border: str | None
    fill: bytes


@dataclass
class Setting:
    param: _native.Param


@dataclass
class Loop:
    body: list["Instruction"]
    trips: int
    initial: list[int]
    next: list[int]


Instruction: TypeAlias = Apply | Constant | Cast | Source | Axis | Read | Setting | Loop


@dataclass
class Compute:
    code: list[Instruction]
    results: list[int]
    sources: list[Use]
    targets: list[Use]
    is_indexed: bool


@dataclass
class Reduce:
    reduction: str
    axes: tuple[int, ...]
    source: Use
    target: Use


@dataclass
class Scan:
    summed: Use
    target: Use


@dataclass
class Count:
    bins: Use
    target: Use


@dataclass
class Scratch:
    shape: Shape
    dtype: str


@dataclass
class Program:
    outputs: list[Shape]
    # A constant stands for a buffer that holds it.
    tensors: list[Scratch | Constant | _native.Buffer]
    steps: list[Compute | Reduce | Scan | Count]
