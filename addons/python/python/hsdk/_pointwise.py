"""NumPy's universal functions, on nodes."""

import operator
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ._dtypes import FLOATS, INTEGERS, PARTS
from ._nodes import Node, Operand, apply, broadcast, cast, constant, node_of, parts, storable, unify


def _of_class(name: str, dtypes: list[str], operands: list[Node]) -> list[Node]:
    if operands[0].dtype not in dtypes:
        raise TypeError(f"`{name}` does not take {operands[0].dtype}")
    return operands


def _real(name: str, *operands: Operand) -> list[Node]:
    return _of_class(name, INTEGERS + FLOATS, [storable(it) for it in unify(*operands)])


def _analytic(name: str, *operands: Operand) -> Node:
    return apply(name, *_of_class(name, FLOATS, unify(*operands, at_least="float32")))


def _rounded(name: str, x: Operand) -> Node:
    [node] = _real(name, x)
    return node if node.dtype in INTEGERS else apply(name, node)


def _arithmetic(name: str, of_bools: str, x: Operand, y: Operand) -> Node:
    a, b = unify(x, y)
    return apply(of_bools if a.dtype == "bool" else name, a, b)


add, multiply = partial(_arithmetic, "add", "or"), partial(_arithmetic, "mul", "and")


def subtract(x: Operand, y: Operand) -> Node:
    return apply("sub", *unify(x, y, at_least="int32"))


def divide(x: Operand, y: Operand) -> Node:
    return apply("div", *unify(x, y, at_least="float32"))


def _bitwise(name: str, *operands: Operand) -> Node:
    return apply(name, *_of_class(name, [*INTEGERS, "bool"], unify(*operands)))


def _logical(name: str, *operands: Operand) -> Node:
    return apply(name, *(cast(node_of(it), "bool") for it in operands))


def _shift(name: str, x: Operand, y: Operand) -> Node:
    a, b = _of_class("shift", INTEGERS, unify(x, y))
    return apply(name, a, cast(b, "uint32"))


def compare(name: str, x: Operand, y: Operand) -> Node:
    a, b = unify(x, y)
    if a.dtype in PARTS and name in ("eq", "ne"):
        return apply("and" if name == "eq" else "or", *map(partial(compare, name), parts(a), parts(b)))
    return apply(name, *_real(name, a, b), dtype="bool")


def is_nan(x: Operand) -> Node:
    return compare("ne", x, x)


def where(condition: Operand, x: Operand, y: Operand) -> Node:
    a, b = unify(x, y)
    chosen = apply("select", cast(node_of(condition), "bool"), storable(a), storable(b), dtype=storable(a).dtype)
    return cast(chosen, a.dtype)


def _extreme(name: str, keeps_nan: bool, x: Operand, y: Operand) -> Node:
    a, b = _real(name, x, y)
    if not keeps_nan or a.dtype in INTEGERS:
        return cast(apply(name, a, b), unify(x, y)[0].dtype)
    chosen = where(compare("lt", a, b) if name == "max" else compare("lt", b, a), b, a)
    return chosen if isinstance(y, int | float) and operator.eq(y, y) else where(is_nan(b), b, chosen)


minimum, maximum = partial(_extreme, "min", True), partial(_extreme, "max", True)


def clip(x: Operand, low: Operand = None, high: Operand = None) -> Node:
    raised = node_of(x) if low is None else maximum(x, low)
    return raised if high is None else minimum(raised, high)


def absolute(x: Operand) -> Node:
    node = node_of(x)
    return apply("hypot", *parts(node)) if node.dtype in PARTS else apply("abs", storable(node))


def _divmod(x: Operand, y: Operand) -> tuple[Node, Node]:
    """The kernel's own quotient is rounded toward zero, and Python's down."""
    a, b = _real("divmod", x, y)
    rest, is_integer = apply("rem", a, b), a.dtype in INTEGERS
    quotient = apply("div", a, b) if is_integer else apply("rint", divide(subtract(a, rest), b))
    if is_integer and a.bounds[0] >= 0 and b.bounds[0] >= 0:
        return quotient, rest
    is_off = apply("and", compare("ne", rest, 0), apply("xor", compare("lt", rest, 0), compare("lt", b, 0)))
    rest = where(is_off, add(rest, b), rest)
    if is_integer and b.bounds[0] > 0:
        # This changes no value, and shows that it will do as an index.
        rest = clip(rest, 0, b.bounds[1] - 1)
    elif not is_integer:
        quotient = where(compare("eq", b, 0), divide(a, b), quotient)
    return subtract(quotient, cast(is_off, a.dtype)), rest


def power(x: Operand, y: Operand) -> Node:
    base, y = storable(unify(x, y)[0]), y.item() if isinstance(y, np.generic) else y
    if isinstance(y, int | float) and y in range(65):
        squares = [base]
        while 2 ** len(squares) <= y:
            squares.append(multiply(squares[-1], squares[-1]))
        factors = [it for bit, it in enumerate(squares) if int(y) >> bit & 1]
        return reduce(multiply, factors) if factors else broadcast(constant(1, base.dtype), base.shape)
    if base.dtype in INTEGERS:
        raise TypeError("an integer can be raised only to a constant from 0 to 64; make it a float first")
    return _analytic("sqrt", base) if isinstance(y, float) and y == 0.5 else _analytic("pow", base, y)


def exp(x: Operand) -> Node:
    node = node_of(x)
    if node.dtype not in PARTS:
        return _analytic("exp", node)
    real, imag = parts(node)
    length = apply("exp", real)
    return apply("complex", *(multiply(length, apply(it, imag)) for it in ("cos", "sin")), dtype=node.dtype)


def conjugate(x: Operand) -> Node:
    node = node_of(x)
    real, imag = parts(node)
    return apply("complex", real, apply("neg", imag), dtype=node.dtype) if node.dtype in PARTS else node


def sign(x: Operand) -> Node:
    [node] = _real("sign", x)
    below = node if node.dtype.startswith("u") else where(compare("lt", node, 0), -1, node)
    return where(compare("lt", 0, node), 1, below)


_ANALYTIC = ["sqrt", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "arcsin", "arccos", "arctan", "tanh"]

UFUNCS: dict[str, Callable[..., Node]] = {
    **{name: partial(_analytic, name) for name in [*_ANALYTIC, "arctan2", "hypot"]},
    **{name: partial(_rounded, name) for name in ("floor", "ceil", "trunc", "rint")},
    **{f"bitwise_{name}": partial(_bitwise, name) for name in ("and", "or", "xor")},
    **{f"logical_{name}": partial(_logical, name) for name in ("and", "or", "xor", "not")},
    **{it.__name__: it for it in (subtract, divide, absolute, power, exp, conjugate, sign)},
    "add": add,
    "multiply": multiply,
    "minimum": minimum,
    "maximum": maximum,
    "fmin": partial(_extreme, "min", False),
    "fmax": partial(_extreme, "max", False),
    "floor_divide": lambda x, y: _divmod(x, y)[0],
    "remainder": lambda x, y: _divmod(x, y)[1],
    "fmod": lambda x, y: apply("rem", *_real("fmod", x, y)),
    "negative": lambda x: apply("neg", *unify(x, at_least="int32")),
    "positive": node_of,
    "square": lambda x: multiply(x, x),
    "invert": partial(_bitwise, "not"),
    "left_shift": partial(_shift, "shl"),
    "right_shift": partial(_shift, "shr"),
    "equal": partial(compare, "eq"),
    "not_equal": partial(compare, "ne"),
    "less": partial(compare, "lt"),
    "less_equal": partial(compare, "le"),
    "greater": lambda x, y: compare("lt", y, x),
    "greater_equal": lambda x, y: compare("le", y, x),
    "isnan": is_nan,
    "isinf": lambda x: compare("eq", absolute(x), float("inf")),
    "isfinite": lambda x: compare("lt", absolute(x), float("inf")),
}
