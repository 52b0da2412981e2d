#!/usr/bin/env python3
"""Measures the collectives against their limits, and exits with 1 if one is missed.

ring and overlap throttle the links of a running testbed: slurm/testbed up 8; eval "$(slurm/testbed env)".
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = ROOT / "build" / "gradgauge"
ON_ONE_NODE = ("mpirun", "-n", 2)
MLP_BYTES = 407_050 * 4

Result = dict[str, Any]


class Row(NamedTuple):
    case: str
    ms: float
    base: str
    base_ms: float
    limit: str
    holds: bool


def results_of(*command: object) -> list[Result]:
    words = ["timeout", "100", *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        sys.exit(f"{shlex.join(words)} ended with {done.returncode}:\n{done.stderr}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def medians_of(launches: int, *command: object) -> dict[str, float]:
    """Of each case's medians in several launches, by its full name."""
    samples = defaultdict(list)
    for _ in range(launches):
        for result in results_of(*command, "--json"):
            samples[result["name"]].append(result["ms"])
    return {name: statistics.median(times) for name, times in samples.items()}


def on_nodes(count: int) -> tuple[object, ...]:
    return ("srun", "--mpi=pmix", "--kill-on-bad-exit", "--nodes", count, "--ntasks", count, PROGRAM)


@contextmanager
def links_at(rate: str) -> Iterator[None]:
    results_of(ROOT / "slurm/testbed", "throttle", "all", rate)
    try:
        yield
    finally:
        results_of(ROOT / "slurm/testbed", "throttle", "all", "off")


def allowance_ms(base_ms: float) -> float:
    return max(0.05 * base_ms, 0.003)


def close_behind(case: str, ms: float, base: str, base_ms: float) -> Row:
    return Row(case, ms, base, base_ms, "+5% or +3 µs", ms <= base_ms + allowance_ms(base_ms))


def round_cost() -> Iterator[Row]:
    """Of the sizes of `auto`: each that misses, or else the one that comes closest to it."""
    sizes = []
    for result in results_of(*ON_ONE_NODE, ROOT / "build" / "round_cost"):
        case, ms, base_ms = result["case"], result["ms"], result["base_ms"]
        if result["limit"] == "round":
            yield close_behind(f"`library`, {case}", ms, "bare MPI sums", base_ms)
        elif result["limit"] == "auto":
            sizes.append(close_behind(f"`auto`, {case}", ms, "`library`", base_ms))
        else:
            yield Row(f"A round without its collectives, {case}", ms, "2 ranks", base_ms, "1.1", ms <= 1.1 * base_ms)
    closest = max(sizes, key=lambda row: (row.ms - row.base_ms) / allowance_ms(row.base_ms))
    yield from [row for row in sizes if not row.holds] or [closest]


def tensors() -> Iterator[Row]:
    for fusion in ("inplace", "packed", "off"):
        sweep = ("bench", "allreduce", "--tensors", "1000x16B,10000x16B", "--fusion", fusion, "--iterations", 100)
        few, many = medians_of(3, *ON_ONE_NODE, PROGRAM, *sweep).values()
        yield Row(f"10000x16B, fusion {fusion}", many, "1000x16B", few, "12", many <= 12 * few)


def ring() -> Iterator[Row]:
    with links_at("200mbit"):
        for nodes in (2, 3, 4, 6, 8):
            sweep = ("bench", "allreduce", "--tensors", "mnist-mlp", "--algorithm", "ring", "--iterations", 15)
            (ms,) = medians_of(1, *on_nodes(nodes), *sweep).values()
            wire_ms = 2 * (nodes - 1) / nodes * MLP_BYTES * 8 / 200e6 * 1e3
            yield Row(f"`ring`, 1.6 MB, {nodes} nodes", ms, "wire", wire_ms, "1.15", ms <= 1.15 * wire_ms)


def overlap() -> Iterator[Row]:
    with links_at("1gbit"):
        for algorithm in ("auto", "ring"):
            training = ("train", "resnet50", "--algorithm", algorithm, "--warmup", 2, "--steps", 9, "--json")
            on, off = (results_of(*on_nodes(2), *training, "--overlap", switch)[0] for switch in ("on", "off"))
            backward_ms = off["phases_ms"]["backward"]
            hidden = (off["ms"] - on["ms"]) / backward_ms
            case = f"resnet50 step, `{algorithm}`, overlap on: hides {hidden:.0%} of {backward_ms:.0f} ms"
            yield Row(case, on["ms"], "overlap off", off["ms"], "hides 60%", hidden >= 0.6)


LIMITS: dict[str, Callable[[], Iterator[Row]]] = {
    "round": round_cost,
    "tensors": tensors,
    "ring": ring,
    "overlap": overlap,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limits", nargs="+", choices=LIMITS, default=list(LIMITS))
    all_hold = True
    limits = parser.parse_args().limits
    print("| Case | ms | Against | Its ms | Ratio | Limit | Holds |\n|---|---|---|---|---|---|---|")
    for limit in limits:
        for row in LIMITS[limit]():
            figures = f"{row.ms:.4g} | {row.base} | {row.base_ms:.4g} | {row.ms / row.base_ms:.2f}"
            print(f"| {row.case} | {figures} | {row.limit} | {'yes' if row.holds else 'no'} |", flush=True)
            all_hold = all_hold and row.holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
