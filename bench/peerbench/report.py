"""Turns a results file into Markdown tables: `python -m peerbench.report FILE`."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

from .model import Record

OWN_PEERS = ("kcc_threads", "kcc_loops")
TIERS = ("plain", "unchecked", "loops", "fastmath", "best")
LATENCY_COLUMNS = {
    "fresh_ms": "fresh process to first result",
    "import_ms": "of that: imports",
    "context_ms": "context, arrays",
    "first_kernel_ms": "first kernel",
    "warm_kernel_ms": "new kernel, warm process",
    "warm_compile_ms": "of that: compile",
    "warm_load_ms": "load",
}


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
    return "" if value is None else str(value)


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _records(title: str, records: Sequence[Record], *keys: str) -> str:
    return _table(title, keys, ([record.get(key) for key in keys] for record in records))


def _floor_us(record: Record, ceilings: Record) -> float | None:
    """The longer of moving each array once at the copy rate and doing the arithmetic."""
    if "copy_gb_s" not in ceilings:
        return None
    moving = record["bytes"] / ceilings["copy_gb_s"] / 1e3
    return float(max(moving, record["flops"] / ceilings[f"{record['unit']}_tflop_s"] / 1e6))


def _time(record: Record | None) -> str:
    if record is None:
        return ""
    if "failure" in record:
        return "failed"
    return _cell(record["median_us"]) + ("" if record["gated"] else " (with host time)")


def _speed(sizes: str, records: Sequence[Record], ceilings: Record) -> list[str]:
    ordered = sorted(records, key=lambda record: TIERS.index(record["tier"]))
    peers = list(dict.fromkeys(record["peer"] for record in ordered))
    times, ratios = [], []
    for workload in dict.fromkeys(record["workload"] for record in ordered):
        by_peer = {r["peer"]: r for r in records if r["workload"] == workload}
        passed = [record for record in by_peer.values() if "failure" not in record]
        best = min(passed, key=lambda record: record["median_us"], default=None)
        floor = _floor_us(best, ceilings) if best else None
        shape = "x".join(map(str, best["shape"])) if best else None
        times.append([workload, shape, floor, *(_time(by_peer.get(peer)) for peer in peers)])
        if best:
            us = best["median_us"]
            slower = {r["peer"]: r["median_us"] / us for r in passed if r["tier"] == "plain"}
            ratios.append((workload, best["peer"], us / floor if floor else None, slower))
    plain = list(dict.fromkeys(peer for *_, slower in ratios for peer in slower))
    return [
        _table(f"Kernel time in us, {sizes} sizes", ["workload", "shape", "floor", *peers], times),
        _table(
            f"Time ratios, {sizes} sizes",
            ["workload", "fastest", "fastest / floor", *(f"{peer} / fastest" for peer in plain)],
            ([*row, *map(slower.get, plain)] for *row, slower in ratios),
        ),
    ]


def _against(kcc: str, jobs: Sequence[Record]) -> str:
    """Each peer's time over kcc's, on the workloads that both passed."""
    passed = [job for job in jobs if "failure" not in job]
    own = {(j["sizes"], j["workload"]): j["median_us"] for j in passed if j["peer"] == kcc}
    groups: dict[tuple[str, str, str], dict[str, float]] = {}
    for job in passed:
        if job["peer"] != kcc and (us := own.get((job["sizes"], job["workload"]))):
            key = (job["set"], job["sizes"], job["peer"])
            groups.setdefault(key, {})[job["workload"]] = job["median_us"] / us
    rows = (
        [
            *key,
            len(ratios),
            geometric_mean(ratios.values()),
            *min(zip(ratios.values(), ratios, strict=True)),
        ]
        for key, ratios in sorted(groups.items())
    )
    header = ["workloads", "sizes", "peer", "count", "geometric mean", "least", "on"]
    return _table(f"Time over {kcc}'s", header, rows)


def _speeds(results: Record) -> list[str]:
    jobs = [record for record in results["speed"] if "workload" in record]
    ceilings = results.get("ceilings", {})
    tables = [
        table
        for sizes in dict.fromkeys(job["sizes"] for job in jobs)
        for table in _speed(sizes, [job for job in jobs if job["sizes"] == sizes], ceilings)
    ]
    return [*tables, *(_against(kcc, jobs) for kcc in OWN_PEERS)]


def _latency(latency: Record) -> list[str]:
    rows = ([r["toolchain"], r["kernel"], *map(r.get, LATENCY_COLUMNS)] for r in latency["jit"])
    return [
        _table("Compile latency in ms", ["toolchain", "kernel", *LATENCY_COLUMNS.values()], rows),
        _records("Command-line compilers", latency["command_line"], "tool", "kernel", "process_ms"),
        _records("Driver start-up", [latency["start_up"]], "cuinit_ms", "context_ms"),
    ]


def failures(node: object) -> list[Record]:
    """Every record under `node` that has a failure."""
    if isinstance(node, dict):
        return [node] if "failure" in node else failures(list(node.values()))
    return [found for item in node for found in failures(item)] if isinstance(node, list) else []


def render(results: Record) -> str:
    sections: dict[str, Callable[..., list[str]]] = {
        "environment": lambda part: [_table("Environment", ["item", "value"], part.items())],
        "ceilings": lambda part: [_records("Ceilings", [part], *part)],
        "speed": lambda _: _speeds(results),
        "codegen": lambda part: [
            _records("Generated code", part, "kernel", "peer", "registers", "instructions")
        ],
        "overhead": lambda part: [
            _records("Host time per launch", part, "launcher", "median_us", "min_us")
        ],
        "latency": _latency,
    }
    tables = [t for name, make in sections.items() if name in results for t in make(results[name])]
    if failed := failures(results):
        tables.append(_table("Failures", ["record"], ([json.dumps(r)] for r in failed)))
    return "\n".join(tables)


if __name__ == "__main__":
    print(render(json.loads(Path(sys.argv[1]).read_text())))
