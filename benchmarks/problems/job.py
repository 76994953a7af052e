"""A function to minimise, and the more general job that the harness runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from benchmarks.problems.space import Params, Space

Metrics = dict[str, float]
Results = list[tuple[Params, float]]


@dataclass(frozen=True)
class Problem:
    """A function to minimise."""

    space: Space
    evaluate: Callable[[Params], float]
    optimum: float | None = None  # None where nobody knows it
    noise: float = 0.0  # sd added to the value that the optimiser is told


@dataclass(frozen=True)
class Clock:
    """How long trials really took."""

    seconds: Callable[[Params], float]
    usual: float  # the mean over random points
    limit: float  # the compute that all trials share


@dataclass(frozen=True)
class Job:
    """`evaluate` gives the metrics, of which the objectives are minimised, or None for a crash."""

    space: Space
    evaluate: Callable[[Params], Metrics | None]
    optimum: float | None = None
    constraints: list[str] = field(default_factory=list)  # each `left <= right`, and valid Python too
    reference: Metrics = field(default_factory=lambda: {"y": math.inf})  # the objectives, and hypervolume's corner
    noise: float = 0.0
    curve: Callable[[Params], Iterator[float]] | None = None  # y after each step, in place of `evaluate`
    steps: int = 1
    is_picked: bool = False  # points may be repeated, and the score is the true value of the optimiser's own pick
    first_score: float | None = None  # it stands until a trial counts; by default the worst of a few random points
    clock: Clock | None = None  # without one, trial lengths are log-normal
    earlier: Results = field(default_factory=list)  # of a study on a related problem, the best first

    def gaps(self, params: Params, metrics: Metrics) -> list[float]:
        return [eval("({}) - ({})".format(*rule.split("<=")), params | metrics) for rule in self.constraints]


def plain(problem: Problem) -> Job:
    def evaluate(params: Params) -> Metrics:
        return {"y": problem.evaluate(params)}

    return Job(problem.space, evaluate, problem.optimum, noise=problem.noise, first_score=math.inf)
