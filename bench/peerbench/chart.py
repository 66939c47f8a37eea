"""Draws a results file's kernel times: `python -m peerbench.chart RESULTS.json CHART.svg`."""

import json
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from .model import Record

BASELINE = "cuda_cpp"
SERIES = {
    "Numba": (lambda job: job["peer"] == "numba_cuda", "#999999", "x"),
    "fastest library or tuned kernel": (lambda job: job["tier"] == "best", "#333333", "|"),
    "kcc thread kernel": (lambda job: job["peer"] == "kcc_threads", "#0072b2", "o"),
    "kcc loop kernel": (lambda job: job["peer"] == "kcc_loops", "#d55e00", "D"),
}


def draw(results: Record) -> Figure:
    jobs = [j for j in results["speed"] if j.get("sizes") == "pow2" and "failure" not in j]
    base = {j["workload"]: j["median_us"] for j in jobs if j["peer"] == BASELINE}
    names = [j["workload"] for j in jobs if j["peer"] == BASELINE and j["set"] == "standard"]
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for label, (belongs, colour, marker) in SERIES.items():
        own = [j for j in jobs if belongs(j) and j["workload"] in names]
        # A workload's fastest time comes last, and so is the one kept.
        times = {j["workload"]: j["median_us"] for j in sorted(own, key=lambda j: -j["median_us"])}
        rows = [names.index(name) for name in times]
        speeds = [base[name] / us for name, us in times.items()]
        axes.scatter(speeds, rows, s=45, label=label, color=colour, marker=marker, alpha=0.85)
    axes.axvline(1, color="#333333", linewidth=0.8)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 4, 8, 16, 32, 64]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.grid(alpha=0.25)
    axes.set_xlabel(f"speed over plain CUDA C++ on an {results['environment']['name']}")
    axes.legend(loc="upper right")
    return figure


if __name__ == "__main__":
    # The same results give the same small file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "kcc"}):
        chart = draw(json.loads(Path(sys.argv[1]).read_text()))
        chart.savefig(sys.argv[2], metadata={"Date": None})
