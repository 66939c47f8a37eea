"""Measures the peers, writes the figures as JSON and prints them as Markdown tables."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

from . import environment, report, speed
from .latency import run as latency
from .model import Record
from .overhead import run as overhead
from .process import all_records, one_record, python

PARTS = ("ceilings", "speed", "codegen", "overhead", "latency")
SIZES = ("pow2", "odd", "small")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m peerbench", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the JSON file")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", nargs="+", choices=speed.PEERS, default=speed.PEERS)
    parser.add_argument("--workloads", nargs="+", default=(), metavar="NAME", help="default: all")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3, help="processes per compile latency")
    return parser.parse_args()


def main() -> int:
    args = parse()
    parts: dict[str, Callable[[], object]] = {
        "ceilings": lambda: one_record(python("ceilings")),
        "speed": lambda: [
            record
            for peer in args.peers
            for record in speed.run(peer, args.sizes, args.workloads, args.seed)
        ],
        "codegen": lambda: all_records(python("codegen")),
        "overhead": overhead.run,
        "latency": lambda: latency.run(args.repeats),
    }
    results: Record = {"environment": environment.describe(), "seed": args.seed}
    for part in args.parts:
        print(f"measuring {part}", file=sys.stderr, flush=True)
        results[part] = parts[part]()
        args.out.write_text(json.dumps(results, indent=1) + "\n")
    print(report.render(results))
    return 1 if report.failures(results) else 0


if __name__ == "__main__":
    sys.exit(main())
