"""Random views of one array, and copies between them, against NumPy."""

import os
import random

import numpy as np
import pytest

SEEDS = range(*map(int, os.environ.get("SEEDS", "0..10").split("..")))
SHAPE = (3, 4, 5)
CASES = 12
DIGEST = """
def digest(view):
    total = view.ndim
    for extent in view.shape:
        total = total * 7 + extent
    for k in range(view.size):
        total = (total * 31 + view.flat[k]) % 1000003
    return total
"""


def number(choose, low, high):
    """Known at compile time, or only at run time."""
    value = choose.randint(low, high)
    return f"{value}" if choose.random() < 0.5 else f"zero + {value}"


def subscript(choose, shape):
    parts = []
    for extent in shape[: choose.randint(1, len(shape))]:
        if extent and choose.random() < 0.2:
            parts.append(choose.choice(["-1", number(choose, 0, extent - 1)]))
        else:
            ends = [
                number(choose, -6, 6) if choose.random() < 0.3 else "" for _ in range(2)
            ]
            parts.append(
                ":".join(
                    [*ends, choose.choice(["", "", "2", "-1", "zero - 1", "zero - 2"])]
                )
            )
    return f"[{', '.join(parts)}]"


def view(choose, names):
    """An expression for a view that has at least one axis."""
    text = choose.choice(
        [
            "x",
            "x",
            "x.T",
            "x.reshape(6, -1)",
            "x.reshape(60)",
            "x[1:].reshape(2, 2, 10)",
        ]
    )
    for _ in range(choose.randint(1, 2)):
        longer = (
            text
            + subscript(choose, eval(text, names).shape)
            + choose.choice(["", "", ".T"])
        )
        text = longer if eval(longer, names).ndim else text
    return text


def shifted(choose, names):
    """Two windows of one shape and one set of strides, which usually overlap."""
    base = view(choose, names)
    windows = [[], []]
    for extent in eval(base, names).shape:
        cut = choose.randint(0, min(extent, 2))
        for window in windows:
            start = choose.randint(0, cut)
            window.append(f"{number(choose, start, start)}:{start + extent - cut}")
    return [f"{base}[{', '.join(window)}]" for window in windows]


@pytest.mark.parametrize("seed", SEEDS)
def test_views_and_copies(seed, launch):
    choose = random.Random(seed)
    state = np.arange(CASES * 60).reshape(CASES, *SHAPE)
    names, lines = {"x": state[0], "zero": 0}, []
    for case in range(CASES):
        target, source = shifted(choose, names)
        lines += [
            f"x = state[{case}]",
            f"digests[{case}] = digest({view(choose, names)})",
        ]
        lines += [f"{target}[:] = {source}", f"{view(choose, names)}[:] = -{case}"][
            : 1 + case % 2
        ]
    body = "(state, digests):\n    zero = int(digests[-1])\n    " + "\n    ".join(lines)
    source = f"{DIGEST}\n@kernel\ndef run{body}\n"

    digests = np.zeros(CASES + 1, np.int64)
    _, got = launch(source, f"-O{3 * (seed % 2)}", state=state, digests=digests)
    names["kernel"] = lambda function: function
    exec(source, names)  # noqa: S102
    names["run"](state, digests)
    np.testing.assert_array_equal(got["digests"], digests, err_msg=source)
    np.testing.assert_array_equal(got["state"], state, err_msg=source)
