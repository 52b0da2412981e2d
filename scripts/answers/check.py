#!/usr/bin/env python3
"""Makes faults and networks on the testbed, and checks the report's answers against them.

It needs root, two idle cores and 'slurm/testbed up 8' with its environment. Run files that FOLDER already holds are
judged again without a new run.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROGRAM = os.environ.get("GRADGAUGE", str(HERE.parents[1] / "build" / "gradgauge"))
TESTBED = HERE.parents[1] / "slurm" / "testbed"
TRIES = 10
TOLERANCE = 0.1


def record(file: Path, nodes: int, command: str, wrapper: Sequence[object] = ()) -> None:
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    launch = ["srun", "-K1", "--mpi=pmix", f"--nodelist=node[1-{nodes}]", f"-N{nodes}", "--ntasks-per-node=1"]
    words = [*launch, *map(str, wrapper), PROGRAM, *command.split(), "--stall-limit", "60", "--out", str(file)]
    ended = subprocess.run(words, capture_output=True, text=True, timeout=120)
    if ended.returncode != 0:
        file.unlink(missing_ok=True)
        sys.exit(f"{file}: {ended.stderr}")


def answers(folder: Path, *options: str) -> dict[str, Any]:
    report = subprocess.check_output([PROGRAM, "report", folder, "--format", "json", *options])
    return dict(json.loads(report)["answers"])


@contextmanager
def throttled(node: str, rate: str) -> Iterator[None]:
    subprocess.run([TESTBED, "throttle", node, rate], check=True)
    try:
        yield
    finally:
        subprocess.run([TESTBED, "throttle", node, "off"], check=True)


def try_nodes(scenario: str, folder: Path, victim: int) -> list[tuple[str, str]]:
    """Returns the hosts and causes that should be named."""
    host = f"node{victim + 1}"
    if scenario in ("slowed", "rationed"):
        ration = [HERE / "ration.py", victim if scenario == "slowed" else -1]
        record(folder / "train.h5", 4, "train mnist-mlp --batch 1024 --steps 20 --warmup 2", ration)
        return [(host, "compute")] if scenario == "slowed" else []
    with throttled(host, "500mbit" if scenario == "throttled" else "off"):
        record(folder / "nodes.h5", 4, "bench nodes --compute-flop 1e9 --benchmark_min_time 0.05s")
        record(folder / "train.h5", 4, "train mnist-mlp --steps 24")
    return [(host, "link")] if scenario == "throttled" else []


def check_nodes(scenario: str, folder: Path) -> bool:
    right = 0
    for attempt in range(TRIES):
        expected = try_nodes(scenario, folder / str(attempt), attempt % 4)
        slow = answers(folder / str(attempt))["nodes"]["slow"]
        right += [(one["host"], one["cause"]) for one in slow] == expected
        print("  " + (", ".join(f"{one['host']} {one['cause']} {one['ratio']:.2f}x" for one in slow) or "nobody"))
    print(f"{scenario}: {right} of {TRIES} right")
    return right == TRIES


def check_predictions(scenario: str, folder: Path, *options: str) -> bool:
    good = True
    for one in answers(folder, *options)["prediction"]["curves"][0]["predictions"]:
        low, high = one["interval_ms"]
        print(
            f"{scenario} on {one['nodes']} nodes: {one['ms']:.1f} ms predicted ({low:.1f} to {high:.1f}), "
            f"{one['measured_ms']:.1f} ms measured, error {one['error']:+.1%}"
        )
        good &= abs(one["error"]) <= TOLERANCE
    return good


def check_mnist(algorithm: str, folder: Path) -> bool:
    with throttled("all", "200mbit"):
        for nodes in 2, 4:
            sweep = f"bench allreduce --algorithm {algorithm} --max-bytes 4M --size-factor 4 --benchmark_min_time 0.05s"
            record(folder / f"sweep-{nodes}.h5", nodes, sweep)
        for nodes in 1, 2, 4, 6, 8:
            record(folder / f"train-{nodes}.h5", nodes, f"train mnist-mlp --algorithm {algorithm} --steps 15")
    within = check_predictions(algorithm, folder, "--predict", "6,8", "--predict-from", "4")
    return within or algorithm == "library"  # its error is only reported


def check_resnet(folder: Path, batch: int) -> bool:
    own_core = ["sh", "-c", 'exec taskset -c "$SLURM_PROCID" "$@"', "sh"]
    train = f"train resnet50 --algorithm ring --data-mode resident --batch {batch} --steps 7 --warmup 2"
    record(folder / "train-1.h5", 1, train, own_core)
    alone = json.loads(subprocess.check_output([PROGRAM, "report", folder / "train-1.h5", "--format", "json"]))
    backward_ms = alone["results"][0]["phases_ms"]["backward"]
    megabits = round(94.2 * 8 / backward_ms * 1e3)  # each link carries the 94.2 MB of gradients once
    print(f"resnet50: the backward pass takes {backward_ms:.0f} ms, so links get {megabits} Mbit/s")
    with throttled("all", f"{megabits}mbit"):
        sweep = "bench allreduce --algorithm ring --max-bytes 16M --size-factor 4 --benchmark_min_time 0.05s"
        record(folder / "sweep-2.h5", 2, sweep, own_core)
        record(folder / "train-2.h5", 2, train, own_core)
    return check_predictions("resnet50", folder, "--predict=2")


def main() -> int:
    of_nodes = ["throttled", "slowed", "clean", "rationed"]
    scenarios = [*of_nodes, "ring", "library", "resnet50"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=scenarios, default=scenarios)
    parser.add_argument("--resnet-batch", type=int, default=768)
    options = parser.parse_args()
    good = True
    for scenario in options.only:
        folder = options.folder / scenario
        if scenario in of_nodes:
            good &= check_nodes(scenario, folder)
        elif scenario == "resnet50":
            good &= check_resnet(folder, options.resnet_batch)
        else:
            good &= check_mnist(scenario, folder)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
