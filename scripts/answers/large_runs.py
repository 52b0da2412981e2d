#!/usr/bin/env python3
"""large_runs.py FOLDER RANKS: writes simulated trainings of 1,000 steps on RANKS, a half and a quarter of them.

They follow docs/run-files.md, and need h5py. Nodes have 4 ranks, and those of the node in the middle are 30% slower.
"""

import sys
from pathlib import Path

import h5py
import numpy as np

STEPS = 1000
PHASES = ["input", "forward", "backward", "straggler", "communication", "update", "commit"]


def write_texts(group: h5py.Group, name: str, texts: object, columns: tuple[int, ...] = ()) -> None:
    group.create_dataset(name, data=np.array(texts, dtype=object).reshape(-1, *columns), dtype=h5py.string_dtype())


def write_training(training: h5py.Group, ranks: int) -> None:
    random = np.random.default_rng(ranks)
    seconds = np.array([0.001, 0.03, 0.06, 0, 0, 0.005, 0]) * random.lognormal(0, 0.03, (STEPS, ranks, len(PHASES)))
    slow = ranks // 8 * 4
    seconds[:, slow : slow + 4, 1:3] *= 1.3
    busy = seconds[:, :, :3].sum(axis=2)
    seconds[:, :, 3] = busy.max(axis=1, keepdims=True) - busy
    seconds[:, :, 4] = 0.0005 * ranks**0.5
    training["phase_seconds"] = seconds.astype("f4")
    training["samples"] = np.full((STEPS, ranks), 32, "i4")
    loss = 2.3 * np.exp(-np.arange(STEPS) / 400)[:, None] * random.lognormal(0, 0.1, (STEPS, ranks))
    training["loss"] = loss.astype("f4")
    training["accuracy"] = np.exp(-loss).astype("f4")
    training["learning_rate"] = np.full(STEPS, 0.001, "f4")
    training["exchanged"] = np.ones(STEPS, "u1")
    training["step_ends"] = np.cumsum(seconds[:, 0].sum(axis=1))
    training["bucket_bytes"] = np.full(4, 23_555_082, "i8")
    training["bucket_ready"] = np.array([0.1, 0.2, 0.5, 1], "f4")
    write_texts(training, "settings", [("batch", "32"), ("algorithm", "library"), ("device", "cuda")], (2,))
    write_texts(training, "phase_names", PHASES)
    for name in "epochs/epoch", "epochs/end_step", "evaluations/step":
        training[name] = np.zeros(0, "i8")
    for name in "epochs/loss", "epochs/accuracy", "evaluations/value":
        training[name] = np.zeros(0, "f8")
    write_texts(training, "evaluations/metric", [])
    training.attrs.update(workload="resnet50", data_name="synthetic images", data_checksum="0", weights_checksum="0")
    training.attrs.update(flop_per_sample=2e8, gradient_bytes=94_220_328, buckets=4, first_step=0, warmup_steps=5)
    training.attrs.update(repeated_steps=0, unrecorded_steps=0, unrecorded_until=0.0)


def write_run(file: Path, ranks: int) -> None:
    with h5py.File(file, "w") as run:
        run.attrs.update(format="gradgauge-run", format_version=np.int32(1), completed=np.uint8(1), failure="")
        for name in "provenance", "options", "environment":
            write_texts(run, name, [], (2,))
        write_texts(run, "marks", ["simulated"])
        write_texts(run, "warnings", [])
        generation = run.create_group("generations/0")
        generation.attrs.update(started="2026-01-01T00:00:00Z", oversubscribed=np.uint8(0))
        write_texts(generation, "ranks/host", [f"node{rank // 4:04}" for rank in range(ranks)])
        for name, text in {"role": "worker", "cpu": "none", "gpu": "", "affinity": "0-7", "libraries": "none"}.items():
            write_texts(generation, f"ranks/{name}", [text] * ranks)
        generation["ranks/node"] = np.arange(ranks, dtype="i4") // 4
        generation["ranks/threads"] = np.ones(ranks, "i4")
        write_training(generation.create_group("training"), ranks)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for share in 1, 2, 4:
        count = int(sys.argv[2]) // share // 4 * 4
        write_run(folder / f"resnet50-{count}.h5", count)
