"""Measures one peer in this process: `python -m peerbench.worker PEER [options]`."""

import argparse
import importlib
import math
import traceback
from dataclasses import asdict

import torch

from . import check, timing
from .model import Implementation, Record, Workload
from .process import emit
from .workloads import SETS, WORKLOADS


def measure(workload: Workload, implementation: Implementation, sizes: str, seed: int) -> Record:
    problem = workload.problem(torch.Generator("cuda").manual_seed(seed), sizes)
    arguments = (*problem.inputs, problem.out)
    expected = problem.reference().double()
    launch = implementation(*arguments)
    times = timing.measure(launch)
    error = check.error(problem, launch, expected, workload.outliers)
    record = {
        "set": SETS.get(workload.name, "standard"),
        "shape": workload.shape(sizes),
        "bytes": sum(a.nbytes for a in arguments if isinstance(a, torch.Tensor)),
        "flops": problem.flops,
        "unit": problem.unit,
        "error": error if math.isfinite(error) else None,
    }
    if error > workload.tolerance:
        return record | {"failure": f"error {error:.2g} is over {workload.tolerance:g}"}
    return record | asdict(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("--sizes", nargs="+", required=True)
    parser.add_argument("--workloads", nargs="*", choices=WORKLOADS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--skip", type=int, default=0, help="leave out this many first jobs")
    args = parser.parse_args()

    peer = importlib.import_module(f"{__package__}.peers.{args.peer}")
    names = [name for name in args.workloads or WORKLOADS if name in peer.IMPLEMENTATIONS]
    jobs = [(sizes, name) for sizes in args.sizes for name in names if WORKLOADS[name].shape(sizes)]
    for sizes, name in jobs[args.skip :]:
        job = {"peer": args.peer, "tier": peer.TIER, "workload": name, "sizes": sizes}
        emit(job | {"failure": "the process died or ran out of time"})
        try:
            emit(job | measure(WORKLOADS[name], peer.IMPLEMENTATIONS[name], sizes, args.seed))
        except Exception as failure:
            traceback.print_exc()
            emit(job | {"failure": f"{type(failure).__name__}: {str(failure)[:200]}"})
            # A device fault spoils the context: this raises, and a new process takes over.
            torch.cuda.synchronize()


if __name__ == "__main__":
    main()
