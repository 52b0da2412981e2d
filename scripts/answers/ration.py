#!/usr/bin/env python3
"""srun ration.py SLOW_RANK COMMAND...: gives each rank half a core to itself, and SLOW_RANK 1/1.3 of that.

Where ranks share cores freely, what one loses its neighbour gains, so slowing one changes little. Here two ranks take
turns on each core, stopped and continued from outside by the machine's clock. It needs root, for a real-time priority.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

PERIOD = 0.003
TURNS_ON_A_CORE = 2
SLOWDOWN = 1.3


def sleep_until(moment_of_period: float) -> None:
    time.sleep((moment_of_period - time.monotonic()) % PERIOD)


def main() -> int:
    rank = int(os.environ["SLURM_PROCID"])
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[rank // 2]})
    os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    start = rank % 2 * PERIOD / 2
    length = PERIOD / 2 / (SLOWDOWN if rank == int(sys.argv[1]) else 1)
    child = subprocess.Popen(sys.argv[2:], close_fds=False)
    while child.poll() is None:
        sleep_until(start + length)
        child.send_signal(signal.SIGSTOP)
        # Cores differ from moment to moment, so the pairs swap them, at the start of the rank's next turn.
        turn = int((time.monotonic() - start) / PERIOD) + 1
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(child.pid, {cores[(rank // 2 + turn // TURNS_ON_A_CORE) % 2]})
        sleep_until(start)
        child.send_signal(signal.SIGCONT)
    return child.returncode


if __name__ == "__main__":
    sys.exit(main())
