"""Does any kind of study get worse as it grows? Runs one job of each kind to several sizes.

python -m benchmarks.suites.growth --sizes 300 3000 30000

Each cell has the true loss of the study's best trial, or the hypervolume of its results; the median true loss of the
last quarter of its trials that count; and the share of that quarter that crashed or broke a constraint.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness.cluster import Cluster, Score
from benchmarks.peers.base import Optimiser
from benchmarks.peers.ours import Krige
from benchmarks.problems import features
from benchmarks.problems.job import Job, Metrics
from benchmarks.problems.space import Params

WORKERS = 16

KINDS: dict[str, Callable[[int], Job]] = {
    "noise": partial(features.noisy, 1, 6, 0.05),
    "constraints": partial(features.walled, 8, 6, 2, "metric"),
    "crash edge": partial(features.walled, 14, 5, 1, "crash"),
    "flaky": lambda seed: features.flaky(features.walled(14, 5, 1, "rule", seed), 0.3, seed),
    "objectives": partial(features.zdt, 1, 6),
    "stopping": partial(features.learning, 14, 6, 9),
}


class Unscored(Score):
    """A score after every trial would cost more than the search."""

    def note(self, params: Params, metrics: Metrics | None, optimiser: Optimiser) -> None:
        pass


def cell(job: Job, size: int) -> str:
    optimiser = Krige(job, 0, WORKERS)
    cluster = Cluster(optimiser, job, 0, WORKERS)
    cluster.score = Unscored(job)
    cluster.run(size)

    def counting(results: list[tuple[Params, Metrics | None]]) -> list[list[float]]:
        kept = (metrics for point, metrics in results if metrics and max(job.gaps(point, metrics), default=0) <= 0)
        return [[metrics[name] for name in job.reference] for metrics in kept]

    late = cluster.finished[-len(cluster.finished) // 4 :]
    wasted = 1 - len(counting(late)) / len(late)
    if len(job.reference) > 1:
        import moocore

        best = moocore.hypervolume(counting(cluster.finished), list(job.reference.values()))
    else:
        picked = optimiser.best()
        best = next(metrics["y"] for point, metrics in cluster.finished if metrics and point == picked)
    return f"{best:14.5g}{np.median(np.sum(counting(late), axis=1)):9.2g}{wasted:5.0%}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 3000, 30000])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    args = parser.parse_args()
    for kind in args.kinds:
        print(f"{kind:12}" + "".join(cell(KINDS[kind](0), size) for size in args.sizes), flush=True)
