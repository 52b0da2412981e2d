#!/usr/bin/env python3
"""Runs gradgauge and its peers in turn on the same work, and prints how many times faster gradgauge is."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
PROGRAM = HERE.parents[1] / "build" / "gradgauge"
STEPS = {"mnist-mlp": 300, "resnet50": 12}
TENSOR_LISTS = "1x4B,100x1KiB,64x64KiB,200x460KiB"
CYCLE_TIMES = ("1", "0.01", "0")  # Horovod is tried with each, and its best counts
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "TF_NUM_INTEROP_THREADS": "1",
    "TF_ENABLE_ONEDNN_OPTS": "1",  # makes TensorFlow's ResNet several times faster
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


class Launch(NamedTuple):
    contender: str
    command: list[object]
    variables: dict[str, str]


def launches(peers: Path, work: str, ranks: int) -> Iterator[Launch]:
    ours: list[object] = ["mpirun", "-n", ranks, PROGRAM]
    horovod: list[object] = [peers / "horovod/bin/mpirun", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", ranks]
    horovod.append(peers / "horovod/bin/python")
    if work == "collectives":
        for operation in ("allreduce", "broadcast"):
            yield Launch("gradgauge", [*ours, "bench", operation, "--tensors", TENSOR_LISTS, "--json"], {})
        yield Launch("gradgauge", [*ours, "bench", "join", "--benchmark_filter=latency", "--json"], {})
        horovod.append(HERE / "horovod_collectives.py")
    else:
        yield Launch("gradgauge", [*ours, "train", work, "--steps", STEPS[work], "--json"], {})
        torchrun = [peers / "torch/bin/torchrun", "--master-addr", "127.0.0.1", "--nproc-per-node", ranks]
        yield Launch("PyTorch DDP", [*torchrun, HERE / "torch_ddp.py", work, STEPS[work]], {})
        horovod += [HERE / "horovod_tf.py", work, STEPS[work]]
    for cycle_time in CYCLE_TIMES:
        yield Launch(f"Horovod, cycle {cycle_time} ms", horovod, {"HOROVOD_CYCLE_TIME": cycle_time})


def milliseconds_by_case(launch: Launch) -> dict[str, float]:
    command = ["timeout", "900", *map(str, launch.command)]
    variables = {**os.environ, **ENVIRONMENT, **launch.variables}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with {done.returncode}:\n{done.stderr}")
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return {row["case"]: row["ms"] for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder that ./setup filled")
    parser.add_argument("--work", nargs="+", choices=[*STEPS, "collectives"], default=[*STEPS, "collectives"])
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1, help="each setting's median over the rounds counts")
    options = parser.parse_args()

    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for work in options.work * options.rounds:
        for launch in launches(options.peers.resolve(), work, options.ranks):
            for case, ms in milliseconds_by_case(launch).items():
                print(f"{case}, {launch.contender}: {ms:.4g} ms", file=sys.stderr)
                times[case][launch.contender].append(ms)

    print("| Case | gradgauge, ms | Fastest peer | Its ms | Ratio |\n|---|---|---|---|---|")
    for case, contenders in times.items():
        medians = {contender: statistics.median(samples) for contender, samples in contenders.items()}
        ours = medians.pop("gradgauge")
        peer = min(medians, key=medians.__getitem__)
        print(f"| {case} | {ours:.4g} | {peer} | {medians[peer]:.4g} | {medians[peer] / ours:.1f} |")


if __name__ == "__main__":
    main()
