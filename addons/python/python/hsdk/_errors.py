"""The error of a broken rule or a failed run, and the lines of the user's program that it points at."""

import os
import re
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

from . import _native

EDGE_MISMATCH = 101
BAD_NAME = 102
NO_SOLE_PORT = 103
TWO_PRODUCERS = 105
MALFORMED = 110
SHAPE_REFUSED = 114
REGION_OPTIONS = 206
MEMBER_FAILED = 302
RECORDING_CHANGED = 306
UNSUPPORTED = 308
STALLED = 309

_PACKAGE = os.path.dirname(__file__) + os.sep


class Place(NamedTuple):
    filename: str
    lineno: int


def is_users(filename: str) -> bool:
    return not filename.startswith(_PACKAGE)


def caller() -> Place:
    """The line from which this package has been called."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


class Diagnostic(NamedTuple):
    """One fault: its code, such as `HSDK0201`, and the line that it is about."""

    code: str
    message: str
    filename: str
    lineno: int

    def __str__(self) -> str:
        return f'[{self.code}] {self.message}\n  File "{self.filename}", line {self.lineno}'


class Error(_native.Refusal):
    """Why a graph was rejected, or why its run failed. An operator's own exception is its `__cause__`."""

    def __init__(self, faults: Sequence[tuple[int, str]], places: Sequence[Place]) -> None:
        super().__init__(list(faults))
        self.diagnostics = [Diagnostic(f"HSDK{it[0]:04}", it[1], *at) for it, at in zip(faults, places, strict=True)]
        self.code, self.message, self.filename, self.lineno = self.diagnostics[0]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def __reduce__(self) -> tuple[Any, ...]:
        return Error, (self.args[0], [Place(it.filename, it.lineno) for it in self.diagnostics])


def refuse(code: int, message: str, place: Place | None = None) -> Error:
    return Error([(code, message)], [place or caller()])


def operator_of(port: str) -> str:
    return port.partition(".")[0]


class Statements:
    """Where each operator, edge and group of a graph was declared. Messages name them between backticks."""

    def __init__(self) -> None:
        self.operators: dict[str, Place] = {}
        self.groups: dict[str, Place] = {}
        self.edges: dict[tuple[str, ...], Place] = {}
        # The latest statement that uses each name or port.
        self.uses: dict[str, Place] = {}

    def place(self, code: int, message: str) -> Place | None:
        names = re.findall(r"`([^`]+)`", message)
        found = [self.edges.get(tuple(map(operator_of, it.split(" -> ")))) for it in names]
        if code in (BAD_NAME, NO_SOLE_PORT, TWO_PRODUCERS) and names and "there are two" not in message:
            found += [self.uses.get(".".join(names[:2])), self.uses.get(names[0])]
        groups = [self.groups.get(it) for it in re.findall(r"(?:region|partition)s? (?:named )?`([^`]+)`", message)]
        operators = [self.operators.get(it) for it in operators_in(message)]
        found += groups + operators if code // 100 in (2, 4) else operators + groups
        return next(filter(None, found + [self.groups.get(it) for it in names]), None)


def operators_in(message: str) -> list[str]:
    return [operator_of(name) for kind, name in re.findall(r"(region |partition |)`([^`]+)`", message) if not kind]


def for_python(message: str) -> str:
    """With Python's cures in the place of Rust's."""
    cure = "take it out, or make it an `hsdk.Map` or an `hsdk.Torch`"
    message = message.replace("take it out, or declare it `capture_eligible` and implement `Capture`", cure)
    return message.replace("the shape `Shape1<1>`", "the shape `(1,)`")
