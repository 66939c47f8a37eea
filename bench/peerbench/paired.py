"""Times peers in turn in one process, on small inputs: `python -m peerbench.paired PEER...`.

A launch of 2 us differs by up to 0.2 us between processes, which would hide the peers' difference.
"""

import importlib
import statistics
import sys

from .worker import measure
from .workloads import WORKLOADS

ROUNDS = 5


def main() -> None:
    names = sys.argv[1:]
    peers = [importlib.import_module(f"{__package__}.peers.{name}") for name in names]
    print(f"| workload | {' | '.join(names)} |\n{'| --- ' * (len(names) + 1)}|")
    for name, workload in WORKLOADS.items():
        own = [peer.IMPLEMENTATIONS.get(name) for peer in peers]
        if workload.small and all(own):
            rounds = [[measure(workload, each, "small", 0) for each in own] for _ in range(ROUNDS)]
            times = ([job["median_us"] for job in jobs] for jobs in zip(*rounds, strict=True))
            print(f"| {name} | {' | '.join(f'{statistics.median(us):.2f}' for us in times)} |")


if __name__ == "__main__":
    main()
