"""krige itself: as a user runs it, and its search alone with other constants."""

import itertools
import math
from typing import Any

from benchmarks.peers.base import Asked, Optimiser
from benchmarks.problems.job import Job, Metrics, Results
from benchmarks.problems.space import Params


def study_spec(job: Job, seed: int, search: dict[str, Any]) -> dict[str, Any]:
    return {
        "seed": seed,
        "params": job.space,
        "constraints": job.constraints,
        "objectives": dict.fromkeys(job.reference, "minimize"),
        "search": {"repeats": job.is_picked} | search,
    }


class Krige(Optimiser):
    """With `winners`, it starts from the best points of the job's earlier study."""

    def __init__(
        self, job: Job, seed: int, workers: int, rule: str | None = "asha", winners: bool = False, **search: Any
    ):
        import krige

        spec = study_spec(job, seed, search)
        if job.steps > 1 and rule:
            spec["stopping"] = {"rule": rule}
        if winners:
            spec["start"] = [point for point, _ in job.earlier[:workers]]
        self.study = krige.Study(spec, store="memory")

    def ask(self, count: int) -> Asked:
        try:
            trials = self.study.ask(count)
        except RuntimeError:  # a run of failures has paused it; they are run again, and count again
            self.study.resume()
            trials = self.study.ask(count)
        return [(trial, trial.params) for trial in trials]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.study.tell(handle, metrics or math.nan)

    def add(self, results: Results) -> None:
        self.study.add(results)

    def should_stop(self, handle: Any, step: int, value: float) -> bool:
        handle.report(step, value)
        return bool(handle.should_stop())

    def best(self) -> Params:
        assert self.study.best
        return self.study.best.params


class Tuned(Optimiser):
    """`tuning` names fields of the search crate's `Tuning`. There is no study, so it neither stops nor picks."""

    def __init__(self, job: Job, seed: int, workers: int, tuning: dict[str, float], **search: Any):
        from krige import _native

        self.job = job
        self.searcher = _native.Searcher(study_spec(job, seed, search), seed, tuning)
        self.ids = itertools.count(1)

    def ask(self, count: int) -> Asked:
        points, _ = self.searcher.propose(count)
        trials = [(next(self.ids), point) for point in points]
        for trial in trials:
            self.searcher.observe(*trial, "running", ([], [], []))
        return [(trial, trial[1]) for trial in trials]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        number, point = handle
        if metrics is None:
            self.searcher.observe(number, point, "failed", ([], [], []))
            return
        losses = [metrics[name] for name in self.job.reference]
        gaps = zip(self.job.constraints, self.job.gaps(point, metrics))
        on_metrics = [gap for rule, gap in gaps if any(name in rule.split() for name in metrics)]
        self.searcher.observe(number, point, "completed", (losses, on_metrics, []))

    def add(self, results: Results) -> None:
        for point, value in results:
            self.tell((next(self.ids), point), {"y": value})
