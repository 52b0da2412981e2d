#!/usr/bin/env python3
"""Plants faults in copies of the product's sources, and shows which simulator test catches each.

For each fault it compiles one file and links one program in a temporary folder, with the commands of a Ninja build.
The checkout stays as it is. Exits 1 if a fault goes unnoticed, and 2 if one cannot be tried.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Fault:
    name: str
    file: str
    right: str  # occurs once in the file
    wrong: str
    test: str  # CTest's name; * stands for each schedule in turn
    cases: str = ""  # a GoogleTest filter, to save time
    unit: str = ""  # the source to compile, where `file` is a header


ENGINE = "sim.engine.nccl.2-ranks.*"
MATH = "sim.math.*"
PROGRAM = "sim.program.simulated"
TRANSPORTS = "*EveryTransport*"
REDUCER = "collectives/reducer.cpp"
NCCL = "collectives/nccl/nccl_transport.cpp"
DEVICE = "kernels/cuda/cuda_device.cpp"
BLAS = "kernels/cuda/blas.cpp"

# fmt: off
FAULTS = [
    Fault("exchange-before-gradients", REDUCER,
          "buckets_[bucket].filled->hold(Stream::exchange);", "{}", ENGINE, "Ordering.*"),
    Fault("update-before-exchange", REDUCER,
          "run_task(tasks_done++);\n  order(Stream::exchange, Stream::compute);", "run_task(tasks_done++);",
          ENGINE, "Ordering.*"),
    Fault("bytes-as-count", NCCL,
          "ncclAllReduce(values.data, values.data, values.count,",
          "ncclAllReduce(values.data, values.data, values.bytes(),", ENGINE, "Allreduce.*"),
    Fault("each-rank-its-own-root", NCCL,
          "datatype_of(values.type), root,", "datatype_of(values.type), group_.rank(),", ENGINE, "Broadcast.*"),
    Fault("swapped-transpose", BLAS,
          "operation_of(b), operation_of(a)", "operation_of(a), operation_of(b)", MATH),
    Fault("cublas-off-its-stream", BLAS,
          'check(cublasSetStream(handle_, stream), "cublasSetStream");', "", MATH),
    Fault("pinned-buffer-refilled-early", "data/staging.cpp",
          "slot.copied->synchronize();", "", PROGRAM, TRANSPORTS),
    Fault("batch-overwritten-in-use", "data/staging.cpp",
          "computed_->hold(Stream::input);", "", PROGRAM, TRANSPORTS),
    Fault("staged-chunk-sent-early", "collectives/mpi/staged_transport.cpp",
          "arrived_[i % 2]->synchronize();", "", "sim.engine.mpi-staged.2-ranks.*", "Ordering.*"),
    Fault("mpi-before-stream", "collectives/mpi/library_transport.cpp",
          "synchronize();\n      library_.sum(values);", "library_.sum(values);",
          "sim.engine.mpi-direct.2-ranks.*", "Ordering.*"),
    Fault("loss-read-early", "training/step_log.cpp",
          "marks.back()->synchronize();", "", "sim.training.nccl.1-ranks.*"),
    Fault("host-reads-device-memory", "kernels/cuda/bucket_kernels.cu",
          "add(wrong, totals_on_host_.data()[i]);", "add(wrong, totals_.data()[i]);", PROGRAM, TRANSPORTS),
    Fault("index-reads-its-neighbour", "kernels/cuda/math.cu",
          "const float share = dy[index] / static_cast<float>(positions);",
          "const float share = (index % channels > 0 ? first[-1] * 0 : 0) + dy[index] / static_cast<float>(positions);",
          MATH),
    Fault("one-index-too-many", "kernels/cuda/math.cu",
          "shape.count(), MeanPool{", "shape.count() + 1, MeanPool{", MATH),
    Fault("misaligned-vector-load", "kernels/cuda/floats.hpp",
          "% sizeof(Floats<4>) == 0", "% sizeof(float) == 0", MATH, unit="kernels/cuda/math.cu"),
    Fault("memory-not-cleared", DEVICE,
          "zero(block, bytes, Stream::compute);", "", "sim.training.nccl.1-ranks.*"),
    Fault("device-not-set-in-thread", "kernels/cuda/streams.cpp",
          '{ check(cudaSetDevice(gpu_), "cudaSetDevice"); }',
          '{ static const bool once = (check(cudaSetDevice(gpu_), "cudaSetDevice"), true); }',
          "sim.threads.3-replicas.*", "Ordering.*"),
    Fault("allocation-in-each-step", NCCL,
          "    sum_and_divide(", "    device_.allocate(4);\n    sum_and_divide(", PROGRAM, TRANSPORTS),
]
# fmt: on

SCHEDULES = ("eager", "compute-first", "communication-first")


class CannotTry(Exception):
    pass


def output_of(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise CannotTry(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Test:
    name: str
    command: list[str]
    environment: dict[str, str]

    def program(self) -> str:
        """The program that has the product in it."""
        return self.environment.get("GRADGAUGE_SIM_PROGRAM") or next(w for w in self.command if w.endswith("_test"))

    def failure(self, program: str, cases: str) -> str | None:
        """Runs the test on `program`, and gives the line that best says why it failed."""
        own = self.program()
        command = [program if word == own else word for word in self.command]
        environment = {key: program if value == own else value for key, value in self.environment.items()}
        if cases:
            command.append(f"--gtest_filter={cases}")
        done = subprocess.run(
            ["timeout", "-k", "5", "300", *command],
            env={**os.environ, **environment, "GTEST_COLOR": "no"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode == 0:
            return None
        for pattern in (
            r"simulator fault: .*",
            r"a steady step .*|the schedules .*|cuda\w+ failed: .*?\)",
            r"\[  FAILED  \] \S+\.\w+",
        ):
            if found := re.search(pattern, done.stdout):
                return found.group(0)
        return f"exit code {done.returncode}"


def read_tests(build: Path) -> dict[str, Test]:
    tests = {}
    for test in json.loads(output_of(["ctest", "--show-only=json-v1", "-L", "cuda-sim"], build))["tests"]:
        settings: list[str] = next((p["value"] for p in test["properties"] if p["name"] == "ENVIRONMENT"), [])
        if "command" in test:
            environment = dict(setting.split("=", 1) for setting in settings if setting)
            tests[test["name"]] = Test(test["name"], test["command"], environment)
    return tests


def with_option(command: list[str], option: str, value: Path) -> list[str]:
    return [str(value) if i > 0 and command[i - 1] == option else word for i, word in enumerate(command)]


def build_mutant(fault: Fault, program: str, build: Path, folder: Path) -> Path:
    text = (ROOT / fault.file).read_text()
    if text.count(fault.right) != 1:
        raise CannotTry(f"{fault.file} has '{fault.right}' {text.count(fault.right)} times, not once")
    copy = folder / fault.file
    copy.parent.mkdir(parents=True)
    copy.write_text(text.replace(fault.right, fault.wrong))

    source = str(ROOT / (fault.unit or fault.file))
    target = os.path.relpath(program, build)
    commands = [shlex.split(line) for line in output_of(["ninja", "-t", "commands", target], build).splitlines()]
    compiling = next(words for words in commands if source in words and not any(w.endswith("nvcc") for w in words))
    original = compiling[compiling.index("-o") + 1]
    mutant = folder / "mutant.o"
    compiling = with_option(with_option(compiling, "-o", mutant), "-MF", folder / "mutant.d")
    if not fault.unit:
        compiling = with_option(compiling, "-c", copy)
    output_of([*compiling, "-w", "-iquote", str(folder)], build)

    # An object ahead of the libraries takes the place of their member.
    linking = [word for word in commands[-1] if word not in (":", "&&", original)]
    linking.insert(linking.index("-o"), str(mutant))
    output_of(with_option(linking, "-o", folder / "mutant"), build)
    return folder / "mutant"


def try_fault(fault: Fault, tests: dict[str, Test], build: Path, sound: set[tuple[str, str]]) -> bool:
    names = dict.fromkeys(fault.test.replace("*", schedule) for schedule in SCHEDULES)
    if not all(name in tests for name in names):
        raise CannotTry(f"{build} has no test {fault.test}: build it first, with CUDA and NCCL")
    print(f"{fault.name} ({fault.file})", flush=True)
    caught = False
    with tempfile.TemporaryDirectory() as folder:
        mutant = build_mutant(fault, tests[next(iter(names))].program(), build, Path(folder))
        for test in (tests[name] for name in names):
            reason = test.failure(str(mutant), fault.cases)
            if reason is not None and (test.name, fault.cases) not in sound:
                if test.failure(test.program(), fault.cases) is not None:
                    raise CannotTry(f"{test.name} fails without any planted fault")
                sound.add((test.name, fault.cases))
            print(f"  {test.name}: {'passes' if reason is None else 'CAUGHT: ' + reason}", flush=True)
            caught = caught or reason is not None
    return caught


def main() -> int:
    by_name = {fault.name: fault for fault in FAULTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=f"by default all: {', '.join(by_name)}")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="a finished Ninja build of this checkout")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.faults if name not in by_name]:
        parser.error(f"there is no fault {unknown[0]}")
    chosen = arguments.faults or list(by_name)
    build = arguments.build.resolve()
    sound: set[tuple[str, str]] = set()  # tests seen to pass without a fault
    try:
        tests = read_tests(build)
        missed = [name for name in chosen if not try_fault(by_name[name], tests, build, sound)]
    except (CannotTry, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    print(f"{len(chosen) - len(missed)} of {len(chosen)} faults caught", *(f"\nMISSED: {name}" for name in missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
