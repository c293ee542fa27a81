"""Element types, which this package knows by their NumPy names."""

import sys
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from ._errors import MALFORMED, refuse

DType: TypeAlias = Any
"""A dtype of NumPy or PyTorch, or its name."""

INTEGERS = [f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
PARTS = {"complex64": "float32", "complex128": "float64"}
_KINDS = {"bool": 0} | dict.fromkeys(INTEGERS, 1) | dict.fromkeys(FLOATS, 2) | dict.fromkeys(PARTS, 3)


def name_of(dtype: DType, allow_bool: bool = False) -> str:
    torch = sys.modules.get("torch")
    if torch and isinstance(dtype, torch.dtype):
        dtype = str(dtype).removeprefix("torch.")
    name = dtype if isinstance(dtype, str) and dtype in _KINDS else np.dtype(dtype).name
    if name not in _KINDS or (name == "bool" and not allow_bool):
        raise refuse(MALFORMED, f"a tensor cannot hold {name}; its dtype is one of {', '.join(list(_KINDS)[1:])}")
    return name


def public(name: str) -> DType:
    """NumPy's dtype, or the name of the one that NumPy lacks."""
    return name if name == "bfloat16" else np.dtype(name)


def limits(name: str) -> tuple[int, int]:
    return (0, 1) if name == "bool" else (int(np.iinfo(name).min), int(np.iinfo(name).max))


def to_bytes(values: Any, name: str) -> bytes:
    """It refuses a fraction, or a number beyond the range, for an integer."""
    given = np.asarray(values)
    if given.dtype.kind not in "biufc" or (given.dtype.kind == "c" and name not in PARTS):
        raise ValueError(f"{values!r} is no {name}")
    with np.errstate(over="ignore", invalid="ignore"):
        converted = given.astype("float32" if name == "bfloat16" else name)
    if name in INTEGERS and not np.array_equal(given, converted):
        raise ValueError(f"a {name} cannot hold {values!r}")
    if name == "bfloat16":
        bits = converted.view(np.uint32).astype(np.uint64)
        converted = np.where(np.isnan(converted), 0x7FC0, (bits + 0x7FFF + (bits >> 16) % 2) >> 16).astype(np.uint16)
    return converted.tobytes()


def default_for(values: Any) -> str:
    """The dtype that Python's numbers take where nothing else decides."""
    given = np.asarray(values)
    if given.dtype.kind not in "biufc":
        raise TypeError(f"{values!r} is no number that a kernel can hold")
    return {"b": "bool", "f": "float32", "c": "complex64"}.get(given.dtype.kind) or next(
        it for it in ("int32", "int64", "uint64") if np.array_equal(given, given.astype(it))
    )


def promote(strong: list[str], weak: list[str]) -> str:
    """As in PyTorch: the highest kind wins, and within it the widest of the types that are not just a Python number's."""
    kind = max(_KINDS[it] for it in strong + weak)
    if kind == _KINDS["complex64"]:
        return "complex128" if {"float64", "complex128"} & set(strong) else "complex64"
    rivals = {it for it in strong if _KINDS[it] == kind} or {it for it in weak if _KINDS[it] == kind}
    if len(rivals) == 1:
        return rivals.pop()
    return reduce(np.promote_types, (np.dtype("float32" if it == "bfloat16" else it) for it in rivals)).name
