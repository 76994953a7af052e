"""Scores krige on the jobs that its search is tuned on, with the options of jobs.py. None is among those it checks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import job_problems as make
from jobs import Problems, main


def each(maker: Callable[..., make.Job], *cases: tuple, **options: object) -> Problems:
    """On other instances than the checks use."""
    name = "-".join(map(str, [maker.__name__, *options.values()]))
    shifted = lambda case, seed: maker(*case, 100 + seed, **options)  # noqa: E731
    return {"-".join(map(str, [name, *case])): partial(shifted, case) for case in cases}


def flaky(function: int, dim: int, seed: int) -> make.Job:
    return make.flaky(make.noisy(function, dim, 0, seed), 0.1, seed)


POOL: dict[str, Problems] = {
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

if __name__ == "__main__":
    main(POOL, Path(__file__).parent / "records" / "job-pool")
