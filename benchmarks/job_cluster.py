"""Runs one optimiser on one job with simulated workers, and scores it as the run goes."""

import heapq
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from job_problems import Job, Metrics
from optimisers import from_unit
from problems import Params


class Score:
    """Lower is better: the best feasible value, less the hypervolume, or the true value of the optimiser's pick."""

    def __init__(self, job: Job):
        self.job, self.results = job, list[list[float]]()
        self.value = 0.0 if len(job.reference) > 1 else self._poor_value()

    def _poor_value(self) -> float:
        """It stands until something feasible is found: the worst of a few random points."""
        units = np.random.default_rng(0).random((10, len(self.job.space)))
        points = [from_unit(self.job.space, unit) for unit in units]
        if self.job.curve:
            return max(list(self.job.curve(point))[-1] for point in points)
        points = points if not any("when" in p for p in self.job.space.values()) else []
        return max([(self.job.evaluate(point) or {"y": 0})["y"] for point in points] + [10.0])

    def note(self, params: Params, metrics: Metrics | None, optimiser: Any) -> None:
        import moocore

        if metrics is None or any(gap > 0 for gap in self.job.gaps(params, metrics)):
            return
        self.results.append([metrics[name] for name in self.job.reference])
        if len(self.job.reference) > 1:
            self.value = -float(moocore.hypervolume(self.results, list(self.job.reference.values())))
        elif not self.job.noise:
            self.value = min(self.value, metrics["y"])
        elif len(self.results) % 4 == 0:
            self.value = (self.job.evaluate(optimiser.best()) or {})["y"]


def simulate(make_optimiser: Callable, job: Job, seed: int, budget: int, workers: int) -> dict:
    """Returns the score after each whole trial's worth of compute, and the seconds that asks took on average.

    Trial lengths are log-normal, and a stopped trial costs only the steps that it ran.
    """
    rng, optimiser, score = np.random.default_rng(seed), make_optimiser(job, seed), Score(job)
    running: list[tuple] = []
    scores: list[float] = []
    started, spent, now, seconds = 0, 0, 0.0, 0.0
    while len(scores) < budget:
        if free := min(workers - len(running), math.inf if job.curve else budget - started):
            seconds -= time.perf_counter()
            asked = optimiser.ask(free)
            seconds += time.perf_counter()
            for handle, point in asked:
                pace, curve = rng.lognormal(0, 0.5) / job.steps, job.curve and job.curve(point)
                heapq.heappush(running, (now + pace, started, 1, pace, handle, point, curve))
                started += 1
            if not running:
                continue
        now, number, step, pace, handle, point, curve = heapq.heappop(running)
        metrics = {"y": float(next(curve))} if curve else job.evaluate(point)
        if step == job.steps:
            optimiser.tell(handle, metrics and {k: v + job.noise * rng.normal() for k, v in metrics.items()})
            score.note(point, metrics, optimiser)
        elif metrics and not optimiser.should_stop(handle, step, metrics["y"]):
            heapq.heappush(running, (now + pace, number, step + 1, pace, handle, point, curve))
        spent += 1
        scores += [score.value] * (spent % job.steps == 0)
    return {"scores": scores, "seconds": seconds / started}
