"""krige itself: as a user runs it, and its search alone with other constants."""

import itertools
import math
from collections import defaultdict
from typing import Any

from benchmarks.peers.base import Asked, Optimiser
from benchmarks.problems.job import Job, Metrics, Results
from benchmarks.problems.space import Params


def study_spec(job: Job, seed: int, search: dict[str, Any], rule: str | None, weighs_cost: bool) -> dict[str, Any]:
    spec = {
        "seed": seed,
        "params": job.space,
        "constraints": job.constraints,
        "objectives": dict.fromkeys(job.reference, "minimize"),
        "search": {"repeats": job.is_picked} | search,
    }
    if job.steps > 1 and rule:
        spec["stopping"] = {"rule": rule}
    if job.clock and weighs_cost:
        spec |= {"compute_limit": f"{round(1000 * job.clock.limit)}ms", "cost": "seconds"}
    return spec


class Krige(Optimiser):
    """With `winners`, it starts from the best points of the job's earlier study."""

    def __init__(
        self,
        job: Job,
        seed: int,
        workers: int,
        rule: str | None = "auto",
        weighs_cost: bool = True,
        winners: bool = False,
        **search: Any,
    ):
        import krige

        spec = study_spec(job, seed, search, rule, weighs_cost)
        if winners:
            spec["start"] = [point for point, _ in job.earlier[:workers]]
        self.study = krige.Study(spec, store="memory")
        self.cost: Metrics = {}

    def charge(self, handle: Any, seconds: float) -> None:
        self.cost = {"seconds": seconds}

    def ask(self, count: int) -> Asked:
        try:
            trials = self.study.ask(count)
        except RuntimeError:  # a run of failures has paused it; they are run again, and count again
            self.study.resume()
            trials = self.study.ask(count)
        return [(trial, trial.params) for trial in trials]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.study.tell(handle, metrics | self.cost if metrics else math.nan)

    def add(self, results: Results) -> None:
        self.study.add(results)

    def should_stop(self, handle: Any, step: int, value: float) -> bool:
        handle.report(step, {"y": value} | self.cost)
        return bool(handle.should_stop())

    def best(self) -> Params:
        assert self.study.best
        return self.study.best.params


class Tuned(Optimiser):
    """`tuning` names fields of the search crate's `Tuning`. There is no study, so it does not pick a best."""

    def __init__(
        self,
        job: Job,
        seed: int,
        workers: int,
        tuning: dict[str, float],
        rule: str | None = "auto",
        weighs_cost: bool = True,
        **search: Any,
    ):
        from krige import _native

        spec = study_spec(job, seed, search, rule, weighs_cost)
        self.job = job
        self.workers = workers
        self.searcher = _native.Searcher(spec, seed, tuning)
        self.stops = "stopping" in spec
        self.left = job.clock.limit if job.clock and weighs_cost else None
        self.ids = itertools.count(1)
        self.curves: dict[int, list[tuple[float, list[float]]]] = defaultdict(list)
        self.costs: dict[int, float] = {}

    def ask(self, count: int) -> Asked:
        points, _ = self.searcher.propose(count)
        trials = [(next(self.ids), point) for point in points]
        for trial in trials:
            self.searcher.observe(*trial, "running", ([], [], []))
        return [(trial, trial[1]) for trial in trials]

    def charge(self, handle: Any, seconds: float) -> None:
        if self.left is not None:
            self.left -= seconds - self.costs.get(handle[0], 0)
            self.costs[handle[0]] = seconds
            self.searcher.allow(self.left / self.workers, self.left)

    def should_stop(self, handle: Any, step: int, value: float) -> bool:
        if not self.stops:
            return False
        number, point = handle
        curve = self.curves[number]
        curve.append((step, [value]))
        self.searcher.observe(number, point, "running", ([], [], curve))
        is_stopped = self.searcher.judge(number) is not None
        if is_stopped:
            self.searcher.observe(number, point, "stopped", ([value], [], curve), self.costs.get(number))
        return is_stopped

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        number, point = handle
        if metrics is None:
            self.searcher.observe(number, point, "failed", ([], [], []))
            return
        losses = [metrics[name] for name in self.job.reference]
        gaps = zip(self.job.constraints, self.job.gaps(point, metrics))
        on_metrics = [gap for rule, gap in gaps if any(name in rule.split() for name in metrics)]
        curve = self.curves.pop(number, [])
        curve += [(self.job.steps, losses)] if curve else []
        self.searcher.observe(number, point, "completed", (losses, on_metrics, curve), self.costs.get(number))

    def add(self, results: Results) -> None:
        for point, value in results:
            self.tell((next(self.ids), point), {"y": value})
