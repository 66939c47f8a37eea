"""The formats of f-strings, against CPython's."""

import itertools

import numpy as np
import pytest

LAYOUTS = ["", "+", "9", "<9", ">+9", "012", "+03"]
INTEGERS = np.array([0, 7, -255, 2**63 - 1, -(2**63)])
FLOATS = np.array(
    [0, -0.0, 0.5, 2.5, -1e-5, 0.0001, 99999.95, 999999.5, 1e300, np.inf, np.nan]
)


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        (INTEGERS, ["", "d", "x", "X", "o", "b", ".1f"]),
        (FLOATS, ["", "f", ".0f", ".12f", "e", ".0e", "g", ".0g", ".3g", ".17g"]),
    ],
)
def test_numbers_are_formatted_as_python_does(launch, values, kinds):
    formats = ["".join(parts) for parts in itertools.product(LAYOUTS, kinds)]
    fields = "|".join(f"{{x:{each}}}" for each in formats)
    source = f'@kernel\ndef show(xs):\n    for x in xs:\n        print(f"{fields}")\n'
    printed, _ = launch(source, xs=values)
    wanted = [[format(x, each) for each in formats] for x in values.tolist()]
    assert [line.split("|") for line in printed.splitlines()] == wanted
