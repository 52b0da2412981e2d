#!/usr/bin/env python3
"""Kills ranks of elastic trainings at random, and checks that nothing is lost, damaged or left behind.

A third of the kills fall inside a commit and a third inside a snapshot. Rounds take turns with and without --respawn.
"""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

SHARED_MEMORY = Path("/dev/shm")
HEAD_BYTES = 2048  # of each of a commit file's two heads. A head starts with its seal, which is 0 during a write
ROUND_SECONDS = 600


def require(holds: object, fault: str) -> None:
    if not holds:
        sys.exit(f"soak: {fault}")


def processes_in(folder: Path) -> dict[int, list[str]]:
    """The command lines of the live processes that name `folder`, which only this round's do."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            words = (entry / "cmdline").read_text(errors="replace").split("\0")
        except OSError:
            continue
        if any(str(folder) in word for word in words):
            found[int(entry.name)] = words
    return found


class Round:
    def __init__(self, options: argparse.Namespace, folder: Path, respawn: bool) -> None:
        self.options = options
        self.folder = folder
        self.respawn = respawn
        self.ranks = options.ranks
        self.run_file = folder / "run.h5"
        self.snapshots = folder / "snapshots"
        self.deadline = time.monotonic() + ROUND_SECONDS
        self.kill_times: list[float] = []
        self.places: Counter[str] = Counter()
        self.supervisor = subprocess.Popen(
            [options.program, "elastic", f"--ranks={self.ranks}", f"--max-restarts={options.kills}"]
            + ["--respawn"] * respawn
            + ["--", "train", *options.train, f"--out={self.run_file}", f"--snapshots={self.snapshots}"]
            + ["--snapshot-every=0.1", "--json"],
            stdout=(folder / "out").open("w"),
            stderr=(folder / "err").open("w"),
        )

    def wait_until(self, is_there: Callable[[], object], pause: float = 0.002) -> bool:
        """False if the training ends first."""
        while self.supervisor.poll() is None:
            require(time.monotonic() < self.deadline, f"no end after {ROUND_SECONDS} s")
            if is_there():
                return True
            time.sleep(pause)
        return False

    def commit_files(self) -> list[Path]:
        """Of the launch that follows the kills so far, by rank."""
        for job in self.folder.glob(".run.h5.elastic-*/job"):
            commits = Path(job.read_text().split(" ", 1)[1])
            return [commits / f".commit-{len(self.kill_times) + 1}-{rank}" for rank in range(self.ranks)]
        return []

    def is_sealed(self, rank: int) -> bool:
        try:
            with self.commit_files()[rank].open("rb") as file:
                heads = file.read(2 * HEAD_BYTES)
        except (OSError, IndexError):
            return False
        return any(heads[:8]) and any(heads[HEAD_BYTES : HEAD_BYTES + 8])

    def process_of(self, rank: int) -> int | None:
        for process, words in processes_in(self.folder).items():
            try:
                if words[1] == "train" and str(self.commit_files()[rank]) in Path(f"/proc/{process}/maps").read_text():
                    return process
            except OSError:
                continue
        return None

    def freeze_when(self, process: int, is_inside: Callable[[], bool]) -> bool:
        """Stops the process at a moment when `is_inside` holds, so that the kill is known to fall there."""

        def frozen_inside() -> bool:
            if not is_inside():
                return False
            os.kill(process, signal.SIGSTOP)
            while Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[0] not in "TZ":
                time.sleep(0.0001)
            if is_inside():
                return True
            os.kill(process, signal.SIGCONT)
            return False

        return self.wait_until(frozen_inside, 0.0001)

    def kill_one(self, place: str) -> bool:
        rank = 0 if place == "snapshot" else random.randrange(self.ranks)
        if not self.wait_until(lambda: self.is_sealed(rank)) or (process := self.process_of(rank)) is None:
            return False
        time.sleep(random.uniform(0, self.options.longest_pause))
        started = time.time()

        def in_commit() -> bool:
            return self.commit_files()[rank].exists() and not self.is_sealed(rank)

        def in_snapshot() -> bool:
            return any(part.stat().st_mtime > started - 0.5 for part in self.snapshots.glob(".checkpoint-*.part"))

        try:
            if place != "anywhere" and not self.freeze_when(process, in_commit if place == "commit" else in_snapshot):
                return False
            os.kill(process, signal.SIGKILL)
        except (OSError, IndexError):  # the training, or the snapshot, has just ended
            return self.supervisor.poll() is None
        self.kill_times.append(time.time())
        self.places[place] += 1
        self.ranks -= not self.respawn
        return True

    def finish(self) -> dict[str, Any]:
        self.wait_until(lambda: False, 0.05)
        require(self.supervisor.returncode == 0, f"the run failed:\n{(self.folder / 'err').read_text()}")
        require(not processes_in(self.folder), f"processes are left: {processes_in(self.folder)}")
        hidden = [str(path) for path in self.folder.rglob(".*")]
        require(not hidden, f"files are left: {hidden}")
        for file in self.folder.rglob("*.h5"):
            require(subprocess.run(["h5stat", file], capture_output=True).returncode == 0, f"{file} is damaged")
        report = json.loads(subprocess.check_output([self.options.program, "report", self.run_file, "--format=json"]))
        require(report["files"][0]["completed"], "the run file is not complete")
        recovery: dict[str, Any] = report["files"][0]["recovery"]
        require(len(recovery["outages"]) == len(self.kill_times), f"{len(self.kill_times)} kills, but {recovery}")
        require(all(outage["lost_steps"] <= 1 for outage in recovery["outages"]), f"steps were lost: {recovery}")
        return recovery


def checksum_in(output: str) -> str:
    return str(json.loads(output.splitlines()[-1])["weights_checksum"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default=Path(__file__).resolve().parents[1] / "build/gradgauge")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--kills-per-round", type=int, default=9, help="with --respawn; without, one rank is spared")
    parser.add_argument("--ranks", type=int, default=3)
    parser.add_argument("--longest-pause", type=float, default=0.2, help="seconds of training before a kill")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("train", nargs="*", default=["mnist-cnn-elastic", "--batch=16", "--steps=200"])
    options = parser.parse_args()
    random.seed(options.seed)

    places: Counter[str] = Counter()
    lost_steps: list[int] = []
    recoveries: list[float] = []
    unbroken = ""
    for number in range(2 * options.kills + 2):
        if places.total() >= options.kills:
            break
        respawn = number % 2 == 1 or number == 0
        kills = min(options.kills - places.total(), options.kills_per_round if respawn else options.ranks - 1)
        with tempfile.TemporaryDirectory(prefix="soak-") as name:
            current = Round(options, Path(name), respawn)
            try:
                current.wait_until(current.commit_files)
                commits = current.commit_files()
                while number > 0 and len(current.kill_times) < kills:
                    if not current.kill_one(("commit", "snapshot", "anywhere")[(places + current.places).total() % 3]):
                        break
                recovery = current.finish()
            finally:
                current.supervisor.terminate()
                current.supervisor.wait()
            require(not commits[0].parent.exists(), f"{commits[0].parent} is left")
            checksum = checksum_in((Path(name) / "out").read_text())
        unbroken = unbroken or checksum
        require(checksum == unbroken or not respawn, f"the weights are {checksum}, and unbroken {unbroken}")
        places += current.places
        for killed, outage in zip(current.kill_times, recovery["outages"], strict=True):
            lost_steps.append(outage["lost_steps"])
            if outage["restart_s"] is not None:
                recoveries.append(recovery["began"] + outage["at_s"] + outage["restart_s"] - killed)
        print(f"round {number}: {len(current.kill_times)} kills, {'same bits' if respawn else 'shrunk'}", flush=True)

    require(places.total() >= options.kills, "the trainings end before they can be killed: give them more --steps")
    print(f"{places.total()} kills: {places['commit']} in commits, {places['snapshot']} in snapshots")
    print(f"{sum(lost_steps)} steps lost, at most {max(lost_steps)} for a kill")
    median = statistics.median(recoveries)
    print(f"from a kill to the next finished step: {median:.2f} s, at most {max(recoveries):.2f} s")


if __name__ == "__main__":
    main()
