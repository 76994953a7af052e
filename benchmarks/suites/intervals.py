"""How often do the 90% intervals of `predict` hold a real job's values, after a search?

python -m benchmarks.suites.intervals --tables DIR
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.harness.cluster import Cluster
from benchmarks.peers.base import loss
from benchmarks.peers.ours import Krige
from benchmarks.problems.job import Job
from benchmarks.problems.space import Params, from_unit, random_points, to_unit
from benchmarks.suites.real import real_suites

POINTS = 50
NEAR = 0.05  # the standard deviation of a step from the best point, as a share of each range


def coverage(job: Job, seed: int, workers: int, trials: int) -> list[float]:
    """At random points, and near the best."""
    optimiser = Krige(job, seed, workers)
    Cluster(optimiser, job, seed, workers).run(trials)
    best = to_unit(job.space, optimiser.best())
    steps = np.random.default_rng(seed).normal(0, NEAR, (POINTS, len(best)))
    near = [from_unit(job.space, np.clip(best + step, 0, 1)) for step in steps]

    def holds(point: Params) -> bool:
        forecast = optimiser.study.predict(point, level=0.9)
        return bool(forecast.low <= loss(job.evaluate(point)) <= forecast.high)

    return [sum(map(holds, points)) / POINTS for points in (random_points(job.space, POINTS, seed), near)]


def main(tables: Path, trials: int) -> None:
    suite = real_suites(tables)["real"]
    rows = {
        name: np.mean([coverage(make(seed), seed, suite.workers, trials) for seed in range(suite.seeds)], axis=0)
        for name, make in suite.jobs.items()
    }
    rows["all"] = np.mean(list(rows.values()), axis=0)
    print(f"{'':14}{'at random':>12}{'near the best':>16}")
    for name, (at_random, near) in rows.items():
        print(f"{name:14}{at_random:12.0%}{near:16.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=Path, required=True)
    parser.add_argument("--trials", type=int, default=64)
    main(**vars(parser.parse_args()))
