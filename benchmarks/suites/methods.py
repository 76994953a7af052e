"""Compares the settings of `[search]` with each other.

python -m benchmarks.suites.methods pool               each one's trial saving over the default, and time per point
python -m benchmarks.suites.methods pool --only ucb    only methods whose name contains this
python -m benchmarks.suites.methods claims             each method on the kind of problem that it was invented for
"""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness.runs import Runs, Suite
from benchmarks.harness.scoring import geomean, paired, regret_ratio, saving
from benchmarks.peers.ours import Krige
from benchmarks.problems.synthetic import branin, interior, seasons, styblinski_tang, summed, wells
from benchmarks.suites.functions import TABULAR, as_jobs, synthetic
from benchmarks.timings.latency import CASES, measure

Search = dict[str, Any]

METHODS: dict[str, Search] = {
    "ei": {"strategy": "ei"},
    "thompson": {"strategy": "thompson"},
    "pi": {"strategy": "pi"},
    "ucb": {"strategy": "ucb"},
    "ucb srinivas": {"strategy": "ucb", "beta": "srinivas"},
    "mean": {"strategy": "mean"},
    "entropy": {"strategy": "entropy"},
    "student-t": {"model": "student-t"},
    "matern52": {"kernel": "matern52"},
    "se": {"kernel": "se"},
    "additive": {"kernel": "additive"},
    "cylindrical": {"kernel": "cylindrical"},
    "grammar": {"kernel": "grammar"},
    "ml": {"hyperparameters": "ml"},
}
# The cylindrical kernel needs a numeric parameter.
PROBLEMS = {
    name: it
    for name, it in (TABULAR | synthetic((3, 5, 10, 20))).items()
    if not name.startswith(("choices", "table/cifar", "table/imagenet"))
}
POOL = Suite(workers=8, budget=96, seeds=4, jobs=as_jobs(PROBLEMS))
TIMED = ["refill-100", "refill-300", "batch-64"]


RIVALS: dict[str, Search] = {
    "matern52 by ml": {"kernel": "matern52", "hyperparameters": "ml"},
    "matern52": {"kernel": "matern52"},
    "auto": {},
}
CLAIMS: dict[str, Suite] = {
    "additive": Suite(8, 400, 3, as_jobs({
        "branin-2x20": partial(summed, branin, 40),
        "styblinski-tang-1x40": partial(summed, styblinski_tang, 40),
        "wells-1x40": partial(summed, partial(wells, 1), 40),
        "wells-2x20": partial(summed, partial(wells, 2), 40),
    })),
    "cylindrical": Suite(8, 200, 4, as_jobs({
        "sphere-40": partial(interior, 1, 40),
        "rosenbrock-40": partial(interior, 8, 40),
        "rastrigin-40": partial(interior, 15, 40),
        "schaffers-40": partial(interior, 17, 40),
    })),
    "grammar": Suite(4, 120, 12, as_jobs({"seasons-2": seasons})),
}  # fmt: skip


def savings(ours: Runs, theirs: Runs, suite: Suite) -> dict[str, float]:
    return {name: saving(pairs, suite) for name, pairs in paired(ours, theirs).items()}


def pool(only: str) -> None:
    default = POOL.run_all(Krige)
    print(f"{'':14}{'saving':>14}{'pool, ms':>14}" + "".join(f"{case:>14}" for case in TIMED))
    for name, search in METHODS.items():
        if only in name:
            method = partial(Krige, **search)
            found = POOL.run_all(method)
            each = list(savings(found, default, POOL).values())
            seconds = [np.mean([run["seconds"] for run in found.values()])]
            seconds += [measure(method, CASES[case], 8)[0] for case in TIMED]
            error = np.std(np.log(each)) / len(each) ** 0.5
            print(f"{name:14}{geomean(each):8.2f} ±{error:4.0%}" + "".join(f"{1e3 * it:14.2f}" for it in seconds))


def claims(only: str) -> None:
    for name, suite in CLAIMS.items():
        if only in name:
            ours = suite.run_all(partial(Krige, **METHODS[name]))
            for rival, search in RIVALS.items():
                theirs = suite.run_all(partial(Krige, **search))
                each = savings(ours, theirs, suite)
                ratio = geomean([regret_ratio(ours[case], theirs[case]) for case in ours])
                rows = ", ".join(f"{problem} {found:.2f}" for problem, found in each.items())
                print(f"{name} over {rival}: {geomean(list(each.values())):.2f} ({rows}), regret {ratio:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["pool", "claims"])
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    {"pool": pool, "claims": claims}[args.table](args.only)
