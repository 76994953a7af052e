"""A suite for each of search's features, and other jobs of each kind on which that feature is tuned."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from benchmarks.harness.runs import Suite
from benchmarks.problems import features as make
from benchmarks.problems.job import Job, plain
from benchmarks.problems.synthetic import hartmann6

Jobs = dict[str, Callable[[int], Job]]


def hartmann(seed: int, noise: float = 0.0) -> Job:
    return replace(plain(hartmann6(seed, noise)), is_picked=noise > 0, first_score=None)


CHECKS: dict[str, Jobs] = {
    "conditional": {
        "branches-3x3": partial(make.branches, 14, 3, 3, 2),
        "branches-5x2": partial(make.branches, 8, 5, 2, 3),
        "nested-4x3": partial(make.branches, 1, 4, 3, 2, nested=True),
        "solvers-digits": partial(make.solvers, "digits"),
    },
    "constrained": {
        "rules-8": partial(make.walled, 14, 8, 2, "rule"),
        "metrics-6": partial(make.walled, 8, 6, 2, "metric"),
        "vessel": make.vessel,
        "small-model-cancer": partial(make.small_model, "breast_cancer"),
    },
    "crashing": {
        "edge-5": partial(make.walled, 14, 5, 1, "crash"),
        "near-8": partial(make.walled, 8, 8, 2, "crash", margin=1.0),
        "flaky-hartmann-6": lambda seed: make.flaky(hartmann(seed), 0.15, seed),
        "memory-digits": partial(make.out_of_memory, "digits"),
    },
    "pareto": {
        "zdt1-6": partial(make.zdt, 1, 6),
        "dtlz2-3x7": partial(make.dtlz2, 3, 7),
        "rivals-4x5": partial(make.rivals, (1, 14, 8, 1), 5),
        "loss-size-cancer": partial(make.loss_against_size, "breast_cancer"),
    },
    "stopping": {
        "curves-6": partial(make.learning, 14, 6, 27),
        "curves-10": partial(make.learning, 8, 10, 81),
        "epochs-digits": partial(make.epochs, "digits"),
        "rounds-cancer": partial(make.rounds, "breast_cancer"),
    },
    "noisy": {
        "sphere-5": partial(make.noisy, 1, 5, 0.1),
        "powers-8": partial(make.noisy, 14, 8, 0.05),
        "levels-3": partial(make.noisy, 1, 3, 0.2, levels=6),
        "hartmann-6": partial(hartmann, noise=0.3),
    },
}


def each(maker: Callable[..., Job], *cases: tuple, **options: object) -> Jobs:
    """On other instances than the checks use."""
    name = "-".join(map(str, [maker.__name__, *options.values()]))
    shifted = lambda case, seed: maker(*case, 100 + seed, **options)  # noqa: E731
    return {"-".join(map(str, [name, *case])): partial(shifted, case) for case in cases}


def flaky(function: int, dim: int, seed: int) -> Job:
    return make.flaky(make.noisy(function, dim, 0, seed), 0.1, seed)


POOL: dict[str, Jobs] = {
    "conditional": each(make.branches, (2, 2, 4, 2), (7, 4, 2, 2), (17, 3, 2, 4), (9, 3, 5, 2), (13, 6, 2, 2))
    | each(make.branches, (6, 6, 2, 2), (10, 4, 2, 3), nested=True),
    "constrained": each(make.walled, (1, 10, 3, "rule"), (13, 4, 1, "rule"), (2, 5, 1, "metric"), (1, 8, 3, "metric"))
    | each(make.walled, (9, 4, 2, "metric"), (17, 6, 1, "metric"), (6, 12, 2, "metric")),
    "crashing": each(make.walled, (1, 3, 1, "crash"), (13, 4, 2, "crash"), (9, 8, 1, "crash"))
    | each(make.walled, (2, 5, 1, "crash"), (17, 4, 2, "crash"), (6, 10, 3, "crash"), margin=0.7)
    | each(make.walled, (1, 3, 1, "crash"), (2, 6, 1, "crash"), (14, 2, 1, "crash"), slope=0.2)
    | each(flaky, (1, 8), (13, 4)),
    "pareto": each(make.zdt, (2, 4), (3, 8))
    | each(make.dtlz2, (2, 5), (4, 6))
    | each(make.rivals, ((1, 2), 4), ((9, 13), 6), ((1, 17, 13), 3)),
    "stopping": each(make.learning, (1, 8, 27), (2, 4, 50), (13, 5, 27), (17, 6, 40), (9, 12, 27)),
    "noisy": each(make.noisy, (2, 4, 0.1), (13, 6, 0.05), (9, 3, 0.02), (17, 5, 0.1))
    | each(make.noisy, (13, 2, 0.2), (7, 4, 0.1), levels=5),
}
FEATURES = {
    name: Suite(workers=8, budget=96, seeds=4, jobs=jobs)
    for name, jobs in (CHECKS | {f"pool-{name}": jobs for name, jobs in POOL.items()}).items()
}
# Real training, on which stopping is not tuned, in the shape of the suite `compute`.
FEATURES["training"] = Suite(
    workers=4,
    budget=32,
    seeds=8,
    jobs={
        "epochs-digits": partial(make.epochs, "digits"),
        "epochs-cancer": partial(make.epochs, "breast_cancer"),
        "rounds-cancer": partial(make.rounds, "breast_cancer"),
        "rounds-diabetes": partial(make.rounds, "diabetes"),
    },
)
