"""The suites of real jobs: trials saved, compute saved, and trials saved by an earlier study."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness.cluster import TICK, Cluster
from benchmarks.harness.runs import Suite
from benchmarks.peers import OPTIMISERS
from benchmarks.problems.job import Job, Results, plain
from benchmarks.problems.replayed import FAMILIES, Family, final_loss, timed
from benchmarks.problems.space import Space, from_unit, to_unit

EARLIER_TRIALS = 64
TIMED = ("network", "text-rnn", "resnet", "xgboost", "translation")  # the last two have times, but no curves
WITH_SEVERAL_TASKS = ("network", "xgboost", "text-rnn", "translation", "convolution")

Spoiler = Callable[[Space, Results], Results]


def final(family: Family, folder: Path, seed: int) -> Job:
    return plain(final_loss(family(folder, seed)))


def shuffled(space: Space, results: Results) -> Results:
    """An earlier study that says nothing."""
    losses = np.random.default_rng(0).permutation([loss for _, loss in results])
    return [(point, float(loss)) for (point, _), loss in zip(results, losses)]


def mirrored(space: Space, results: Results) -> Results:
    """One that is sure of the wrong place."""
    return [(from_unit(space, 1 - to_unit(space, point)), loss) for point, loss in results]


def after_study(spoil: Spoiler, family: Family, folder: Path, seed: int) -> Job:
    """The earlier study is one of Optuna's TPE, on the family's next task."""
    other = final(family, folder, seed + 1)
    cluster = Cluster(OPTIMISERS["optuna-tpe"](other, seed, 1), other, seed, 1)
    cluster.run(EARLIER_TRIALS)
    results = spoil(other.space, [(point, metrics["y"]) for point, metrics in cluster.finished if metrics])
    return replace(final(family, folder, seed), earlier=sorted(results, key=lambda result: result[1]))


def real_suites(folder: Path) -> dict[str, Suite]:
    def jobs(make: Callable[[Family, Path, int], Job], names: Iterable[str]) -> dict[str, Callable[[int], Job]]:
        return {name: partial(make, FAMILIES[name], folder) for name in names}

    def compute(workers: int, trainings: int, seeds: int) -> Suite:
        return Suite(workers, round(trainings / TICK), seeds, jobs(partial(timed, trainings=trainings), TIMED))

    def transfer(spoil: Spoiler) -> Suite:
        return Suite(workers=4, budget=48, seeds=6, jobs=jobs(partial(after_study, spoil), WITH_SEVERAL_TASKS))

    return {
        "real": Suite(workers=8, budget=64, seeds=24, jobs=jobs(final, FAMILIES)),
        "compute": compute(workers=4, trainings=32, seeds=24),
        "compute-wide": compute(workers=32, trainings=320, seeds=4),
        "related": transfer(lambda space, results: results),
        "shuffled": transfer(shuffled),
        "mirrored": transfer(mirrored),
    }
