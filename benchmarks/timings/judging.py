"""The mean time from a report to its verdict, through Python, as a study with 16 workers grows.

python -m benchmarks.timings.judging 100 1000 10000
"""

import sys
import time
from typing import Any

from benchmarks.harness.cluster import Cluster
from benchmarks.peers.ours import Krige
from benchmarks.problems.features import learning

WORKERS = 16


class Timed(Krige):
    seconds = 0.0
    reports = 0

    def should_stop(self, handle: Any, step: int, value: float) -> bool:
        began = time.perf_counter()
        stops = super().should_stop(handle, step, value)
        self.seconds += time.perf_counter() - began
        self.reports += 1
        return stops


if __name__ == "__main__":
    job = learning(14, 6, 27, seed=0)
    optimiser = Timed(job, 0, WORKERS)
    cluster = Cluster(optimiser, job, 0, WORKERS)
    for size in map(int, sys.argv[1:]):
        optimiser.seconds, optimiser.reports = 0.0, 0
        while cluster.started < size:
            cluster.run(1)
        print(f"up to {size} trials: {1e3 * optimiser.seconds / optimiser.reports:.2f} ms a report", flush=True)
