"""Runs one optimiser on one job with simulated workers, and scores it as the run goes."""

import heapq
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.peers.base import Optimiser
from benchmarks.problems.job import Job, Metrics
from benchmarks.problems.space import Params, random_points

# For a job with a clock, as shares of a usual trial: the cost of starting one, and how often the score is noted.
START_COST = 0.02
TICK = 0.25


class Score:
    """Lower is better: the best feasible value, less the hypervolume, or the true value of the optimiser's pick."""

    def __init__(self, job: Job):
        self.job = job
        self.results: list[list[float]] = []
        self.value = self._first_value() if job.first_score is None else job.first_score

    def _first_value(self) -> float:
        if len(self.job.reference) > 1:
            return 0.0
        points = random_points(self.job.space, 10)
        if self.job.curve:
            return max(list(self.job.curve(point))[-1] for point in points)
        points = points if not any("when" in p for p in self.job.space.values()) else []
        return max([(self.job.evaluate(point) or {"y": 0})["y"] for point in points] + [10.0])

    def note(self, params: Params, metrics: Metrics | None, optimiser: Optimiser) -> None:
        if metrics is None or any(gap > 0 for gap in self.job.gaps(params, metrics)):
            return
        self.results.append([metrics[name] for name in self.job.reference])
        if len(self.job.reference) > 1:
            import moocore

            self.value = -float(moocore.hypervolume(self.results, list(self.job.reference.values())))
        elif not self.job.is_picked:
            self.value = min(self.value, metrics["y"])
        elif len(self.results) % 4 == 0:
            self.value = (self.job.evaluate(optimiser.best()) or {})["y"]


@dataclass(order=True)
class Running:
    due: float  # when its next step ends
    number: int
    began: float = field(compare=False)
    step_length: float = field(compare=False)
    handle: Any = field(compare=False)
    point: Params = field(compare=False)
    curve: Iterator[float] | None = field(compare=False)
    steps_done: int = field(default=0, compare=False)


class Cluster:
    """A free worker gets a new point at once; or, if the optimiser is not asynchronous, once all are free.

    Idle workers cost nothing, and a stopped trial costs only the steps that it ran.
    """

    def __init__(self, optimiser: Optimiser, job: Job, seed: int, workers: int):
        self.optimiser = optimiser
        self.job = job
        self.workers = workers
        self.rng = np.random.default_rng(seed)
        self.score = Score(job)
        self.running: list[Running] = []
        self.finished: list[tuple[Params, Metrics | None]] = []  # without noise
        self.started = 0
        self.now = 0.0
        self.seconds = 0.0  # that the optimiser took to answer asks

    def run(self, budget: int) -> list[float]:
        """The score after each whole trial's worth of steps; or, for a job with a clock, after each tick."""
        scores: list[float] = []
        steps = 0
        while len(scores) < budget:
            self._start(self.workers if self.job.curve else budget - self.started)
            is_solved = self.job.clock and self.job.optimum is not None and self.score.value <= self.job.optimum
            if is_solved or not self.running:
                return scores + [self.score.value] * (budget - len(scores))
            if self.job.clock:
                ticks = math.ceil(self.running[0].due * self.workers / self.job.clock.usual / TICK)
                scores += [self.score.value] * (ticks - 1 - len(scores))
            self._step()
            steps += 1
            if not self.job.clock and steps % self.job.steps == 0:
                scores.append(self.score.value)
        return scores[:budget]

    def _start(self, most: int) -> None:
        free = min(self.workers - len(self.running), most)
        if not free or (self.running and not self.optimiser.is_asynchronous):
            return
        began = time.perf_counter()
        asked = self.optimiser.ask(free)
        self.seconds += time.perf_counter() - began
        for handle, point in asked:
            clock = self.job.clock
            step_length = (clock.seconds(point) if clock else self.rng.lognormal(0, 0.5)) / self.job.steps
            due = self.now + (START_COST * clock.usual if clock else 0) + step_length
            curve = self.job.curve(point) if self.job.curve else None
            heapq.heappush(self.running, Running(due, self.started, self.now, step_length, handle, point, curve))
            self.started += 1

    def _step(self) -> None:
        trial = heapq.heappop(self.running)
        self.now = trial.due
        trial.steps_done += 1
        if self.job.clock:
            self.optimiser.charge(trial.handle, self.now - trial.began)
        metrics = {"y": float(next(trial.curve))} if trial.curve else self.job.evaluate(trial.point)
        if trial.steps_done == self.job.steps:
            told = metrics and {name: value + self.job.noise * self.rng.normal() for name, value in metrics.items()}
            self.optimiser.tell(trial.handle, told)
            self.finished.append((trial.point, metrics))
            self.score.note(trial.point, metrics, self.optimiser)
        elif metrics and not self.optimiser.should_stop(trial.handle, trial.steps_done, metrics["y"]):
            trial.due += trial.step_length
            heapq.heappush(self.running, trial)
