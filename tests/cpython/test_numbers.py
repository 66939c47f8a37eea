"""Each operator on each pair of real types, against the manual's rules worked in exact arithmetic."""

import itertools
import operator

import numpy as np
import pytest

INTEGERS = {
    f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}")
    for sign in "iu"
    for bits in (8, 16, 32, 64)
}
FLOATS = {f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)}
TYPES = {"bool": np.dtype(bool), **INTEGERS, **FLOATS}
LITERALS = (3, -2, 200, 2**31, 2**32, -(2**40), 2**63, 0.1)
COUNT = 7

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "min": min,
    "max": max,
}
DIVISIONS = {"/": operator.truediv, "//": operator.floordiv, "%": operator.mod}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}
COMPARISONS = {"<": operator.lt, "==": operator.eq, ">=": operator.ge}
OPERATORS = ARITHMETIC | DIVISIONS | BITWISE | SHIFTS | COMPARISONS


def bounds(kind):
    return (
        (0, 1)
        if kind == "bool"
        else (int(np.iinfo(TYPES[kind]).min), int(np.iinfo(TYPES[kind]).max))
    )


def holds(kind, *values):
    return all(bounds(kind)[0] <= value <= bounds(kind)[1] for value in values)


def edges(kind):
    if kind in FLOATS:
        return np.array([0, 1, -1, 0.1, -7.5, 3, 60000], TYPES[kind])
    low, high = bounds(kind)
    return np.array(
        [0, 1, max(-1, low), low, high, min(31, high), high // 3], TYPES[kind]
    )


def wide(kind):
    return kind if TYPES[kind].itemsize >= 4 else "f32" if kind in FLOATS else "i32"


def alone(operand):
    """The type of an operand, which is a type's name or a literal."""
    if isinstance(operand, str):
        return operand
    return "f64" if isinstance(operand, float) else "i64" if operand < 2**63 else "u64"


def common(a, b):
    if not isinstance(a, str):
        a, b = b, a
    if not isinstance(b, str) and (
        a in FLOATS or isinstance(b, int) and holds(wide(a), b)
    ):
        return wide(a)
    pair = {a, alone(b)}
    if pair & FLOATS.keys():
        return "f64" if "f64" in pair else "f32"
    return next(
        (
            kind
            for kind in ("i32", "u32", "i64")
            if all(holds(kind, *bounds(it)) for it in pair)
        ),
        "u64",
    )


def wrap(value, kind):
    low, high = bounds(kind)
    return (value - low) % (high - low + 1) + low


def result_type(symbol, a, b):
    """`None` where the operator does not apply."""
    kind = common(a, b)
    if symbol in COMPARISONS or symbol in BITWISE and a == b == "bool":
        return "bool"
    if kind in FLOATS:
        return None if symbol in BITWISE | SHIFTS else kind
    return wide(alone(a)) if symbol in SHIFTS else "f64" if symbol == "/" else kind


def meaning(symbol, x, y, kind, result):
    """`None` for a fault."""
    if kind in FLOATS or symbol == "/":
        convert = TYPES[kind if kind in FLOATS else "f64"].type
        with np.errstate(all="ignore"):
            return OPERATORS[symbol](convert(x), convert(y)).item()
    if symbol in DIVISIONS and (y == 0 or kind == "u64" and min(x, y) < 0):
        return None
    if symbol in SHIFTS and not 0 <= y < 64:
        y = 64
    return wrap(OPERATORS[symbol](x, y), result)


def spell(symbol, x, y):
    return f"{symbol}({x}, {y})" if symbol.isalpha() else f"({x}) {symbol} ({y})"


@pytest.mark.parametrize("folded", [False, True], ids=["computed", "folded"])
@pytest.mark.parametrize("left", TYPES)
def test_operators(left, folded, launch):
    pairs = [(left, right) for right in (*TYPES, *LITERALS)] + [
        (literal, left) for literal in LITERALS
    ]
    arrays = {f"{kind}s": edges(kind) for kind in TYPES}
    lines, wanted = [], []

    def operand(kind, at):
        if not isinstance(kind, str):
            return kind, kind
        value = edges(kind)[at].item()
        return value, f"{kind}({value})" if folded else f"{kind}s[{at}]"

    for number, ((a, b), symbol) in enumerate(itertools.product(pairs, OPERATORS)):
        result = result_type(symbol, a, b)
        for at in range(COUNT if result else 0):
            (x, first), (y, second) = (
                operand(a, at),
                operand(b, (3 * at + number) % COUNT),
            )
            value = meaning(symbol, x, y, common(a, b), result)
            if value is not None:
                lines.append(f"show({spell(symbol, first, second)})")
                wanted.append((result, value))

    source = "def show(v): print(type(v), f64(v) if type(v) in (f32, f64) else v + 0)\n"
    source += f"@kernel\ndef run({', '.join(arrays)}):\n    " + "\n    ".join(lines)
    printed, _ = launch(source, "-O0", **arrays)
    wrong = []
    for line, text, (kind, value) in zip(
        lines, printed.splitlines(), wanted, strict=True
    ):
        name, number = text.split()
        got = float(number) if name in FLOATS else int(number)
        if name != kind or (
            got != value and not np.isnan([float(got), float(value)]).all()
        ):
            wrong.append(f"{line} gives {text}, not {kind} {value}")
    assert not wrong, "\n".join(wrong)
