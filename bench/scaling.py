"""How the time of `kcc build` grows with a kernel's length: `python scaling.py KCC`."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

HEAD = "@kernel\ndef long(x: f32[:], n: i32[:], y: f32[:]):\n    i = grid(1)\n    v = x[i]\n"
LINES = {
    "arithmetic": "v = v * {k}.5 + 1",
    "loads": "v += x[i + {k}] * {k}",
    "gathers": "v += x[n[i + {k}]]",
    "branches": "if v > {k}: y[i + {k}] = v",
    "loops": "for j in range(n[{k}]): v = v * 0.5 + x[j]",
}
LENGTHS = (20, 200, 2000)


def cpu_ms(command: list[str | Path]) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return 1e3 * (used() - before)


def main() -> None:
    print(f"| statements | {' | '.join(map(str, LENGTHS))} |\n{'| --- ' * (len(LENGTHS) + 1)}|")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "long.k")
        for name, line in LINES.items():
            times = []
            for length in LENGTHS:
                body = "".join(f"    {line.format(k=k)}\n" for k in range(length))
                source.write_text(f"{HEAD}{body}    y[i] = v\n")
                times.append(
                    min(cpu_ms([sys.argv[1], "build", source, "-o", "-"]) for _ in range(2))
                )
            print(f"| {name} | {' | '.join(f'{ms:.0f}' for ms in times)} |", flush=True)


if __name__ == "__main__":
    main()
