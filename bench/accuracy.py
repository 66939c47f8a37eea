"""Measures the maths functions' greatest error on a device, and prints the manual's table.

    python accuracy.py PATH/TO/kcc [--device cuda] [--fp contract] [--samples 20000]

The reference is mpmath at 120 bits. An error is in units in the last place of the exact result.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

mp.mp.prec = 120
TYPES: dict[str, Any] = {"f32": np.float32, "f64": np.float64}
Array = NDArray[np.floating[Any]]

#: Each function's reference, and the range of each of its arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Any], *tuple[tuple[float, float], ...]]] = {
    "sqrt": (mp.sqrt, (0, 1e30)),
    "rsqrt": (lambda x: 1 / mp.sqrt(x), (0, 1e30)),
    "cbrt": (lambda x: mp.sign(x) * mp.cbrt(abs(x)), (-1e30, 1e30)),
    "exp": (mp.exp, (-80, 80)),
    "exp2": (lambda x: 2**x, (-120, 120)),
    "expm1": (mp.expm1, (-80, 80)),
    "log": (mp.log, (0, 1e30)),
    "log2": (lambda x: mp.log(x, 2), (0, 1e30)),
    "log10": (mp.log10, (0, 1e30)),
    "log1p": (mp.log1p, (-1, 1e6)),
    "sin": (mp.sin, (-1e6, 1e6)),
    "cos": (mp.cos, (-1e6, 1e6)),
    "tan": (mp.tan, (-1e6, 1e6)),
    "sinpi": (mp.sinpi, (-1e3, 1e3)),
    "cospi": (mp.cospi, (-1e3, 1e3)),
    "asin": (mp.asin, (-1, 1)),
    "acos": (mp.acos, (-1, 1)),
    "atan": (mp.atan, (-1e6, 1e6)),
    "sinh": (mp.sinh, (-80, 80)),
    "cosh": (mp.cosh, (-80, 80)),
    "tanh": (mp.tanh, (-20, 20)),
    "asinh": (mp.asinh, (-1e6, 1e6)),
    "acosh": (mp.acosh, (1, 1e6)),
    "atanh": (mp.atanh, (-1, 1)),
    "erf": (mp.erf, (-6, 6)),
    "erfc": (mp.erfc, (-6, 9)),
    "gamma": (mp.gamma, (0, 34)),
    "lgamma": (mp.loggamma, (0, 1e6)),
    "atan2": (mp.atan2, (-1e6, 1e6), (-1e6, 1e6)),
    "hypot": (mp.hypot, (-1e30, 1e30), (-1e30, 1e30)),
    "pow": (mp.power, (0.01, 100), (-15, 15)),
}


def sample(low: float, high: float, count: int, kind: str, seed: int) -> Array:
    """Points inside a range: half spread evenly, and half evenly in magnitude, from 1e-8."""
    random = np.random.default_rng(seed)
    magnitudes = np.exp(random.uniform(np.log(1e-8), np.log(max(-low, high)), 8 * count))
    scaled = (magnitudes * random.choice([-1, 1], 8 * count)).astype(TYPES[kind])
    even = random.uniform(low, high, count).astype(TYPES[kind])
    scaled, even = (points[(low < points) & (points < high)] for points in (scaled, even))
    return random.permutation(np.concatenate([scaled[: count // 2], even])[:count])


def evaluate(options: argparse.Namespace, name: str, points: Array) -> Array:
    operands = ", ".join(f"x[{row}, i]" for row in range(len(points)))
    source = f"""
@kernel
def apply(x, out):
    for i in range(grid(1), len(out), gridsize(1)):
        out[i] = {name}({operands})
"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "apply.k").write_text(source)
        np.save(f"{folder}/x.npy", points)
        command = [options.kcc, "run", f"{folder}/apply.k", "--grid", "64", "--block", "256"]
        command += ["--device", options.device, "--fp", options.fp, "--out-dir", f"{folder}/out"]
        command += [f"x={folder}/x.npy", f"out=zeros:{points.dtype}[{points.shape[1]}]"]
        subprocess.run(command, check=True)
        results: Array = np.load(f"{folder}/out/out.npy")
    return results


def greatest_error(options: argparse.Namespace, name: str, kind: str) -> float:
    reference, *ranges = FUNCTIONS[name]
    points = np.stack([sample(*each, options.samples, kind, at) for at, each in enumerate(ranges)])
    errors = []
    for operands, got in zip(points.T, evaluate(options, name, points), strict=True):
        exact = reference(*(mp.mpf(float(operand)) for operand in operands))
        unit = float(np.spacing(TYPES[kind](float(abs(exact)))))
        errors.append(float(abs(float(got) - exact) / unit))
    return float(np.max(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kcc")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--fp", default="contract")
    parser.add_argument("--samples", type=int, default=20_000)
    options = parser.parse_args()

    print("| Function | Arguments | `f32` | `f64` |\n| --- | --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        rows = {f: [pool.submit(greatest_error, options, f, t) for t in TYPES] for f in FUNCTIONS}
        for name, errors in rows.items():
            _, *ranges = FUNCTIONS[name]
            domain = ", ".join(f"{low:g} to {high:g}" for low, high in ranges)
            cells = " | ".join(f"{error.result():.2f}" for error in errors)
            print(f"| `{name}` | {domain} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
