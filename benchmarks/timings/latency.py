"""How long does a worker wait for a point? Times optimisers side by side in one run.

python -m benchmarks.timings.latency krige optuna-gp --cases refill-100 batch-64 --need 20
"""

import argparse
import resource
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.peers import OPTIMISERS, Maker
from benchmarks.problems.job import Problem, plain
from benchmarks.problems.space import random_points
from benchmarks.problems.synthetic import bbob, bbob_mixed, switches


@dataclass(frozen=True)
class Case:
    """With `running` trials out, times one tell and one ask; else loading the history and asking for `batch`."""

    history: int
    dim: int
    running: int = 0
    batch: int = 1
    make: Callable[[int], Problem] = lambda dim: bbob(14, dim, 0)


CASES = {
    "refill-100": Case(history=100, dim=10, running=7),
    "refill-300": Case(history=300, dim=20, running=31),
    "refill-1000": Case(history=1000, dim=20, running=15),
    "refill-10000": Case(history=10000, dim=20, running=255),
    "refill-100000": Case(history=100000, dim=20, running=255),
    "batch-64": Case(history=300, dim=10, batch=64),
    "batch-512": Case(history=1000, dim=20, batch=512),
    "batch-4096": Case(history=1000, dim=20, batch=4096),
    "mixed-300": Case(history=300, dim=21, running=31, make=lambda dim: bbob_mixed(14, dim, 0)),
    "choices-300": Case(history=300, dim=20, running=31, make=lambda dim: switches(dim, 5, 0)),
    "params-200": Case(history=300, dim=200, running=31, make=lambda dim: bbob(14, 40, 0, idle=dim - 40)),
}


def standing(found: list[float], history: list[float]) -> float:
    """The share of the random history that beats the median proposal: 0.5 for an optimiser that did no work."""
    return float(np.mean(np.array(history) < np.median(found)))


def measure(make: Maker, case: Case, patience: float) -> tuple[float, float]:
    """Seconds per operation, and the proposals' standing. Refills go on until the history has grown by a
    quarter, so that periodic refits are counted, or until `patience` seconds have passed."""
    problem = case.make(case.dim)
    points = random_points(problem.space, case.history)
    optimiser = make(plain(problem), 0, max(case.running + 1, case.batch))
    values = [problem.evaluate(point) for point in points]
    start = time.perf_counter()
    optimiser.add(list(zip(points, values)))
    if not case.running:
        asked = optimiser.ask(case.batch)
        assert len(asked) == case.batch
        return time.perf_counter() - start, standing([problem.evaluate(point) for _, point in asked], values)
    running = optimiser.ask(case.running + 1 if optimiser.is_asynchronous else 1)
    seconds = 0.0
    found: list[float] = []
    while len(found) < case.history // 4 and seconds < patience:
        handle, point = running.pop(0)
        found.append(problem.evaluate(point))
        start = time.perf_counter()
        optimiser.tell(handle, {"y": found[-1]})
        running += optimiser.ask(1)
        seconds += time.perf_counter() - start
    return seconds / len(found), standing(found, values)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("optimisers", nargs="+", choices=OPTIMISERS)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["refill-100", "refill-300", "batch-64"])
    parser.add_argument("--patience", type=float, default=8, help="seconds of refills per case")
    parser.add_argument("--need", type=float, default=0, help="fail unless the first is this many times faster")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.optimisers:  # imports and lazy set-up are not the peer's to pay for
        measure(OPTIMISERS[name], Case(history=20, dim=2), args.patience)
    leads = []
    for label in args.cases:
        results = {name: measure(OPTIMISERS[name], CASES[label], args.patience) for name in args.optimisers}
        cells = (f"{name} {1e3 * t:.2f} ms (top {rank:.0%})   " for name, (t, rank) in results.items())
        print(f"{label:14}" + "".join(cells), flush=True)
        (first, rank), *others = results.values()
        if others:  # fast but poor points lead by nothing
            leads.append(min(others)[0] / first if rank <= 0.2 else 0.0)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    if leads:
        print(f"smallest lead of {args.optimisers[0]}: {min(leads):.1f}x")
    return int(bool(leads) and min(leads) < args.need)


if __name__ == "__main__":
    raise SystemExit(main())
