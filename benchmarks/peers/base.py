"""What the harness asks of an optimiser."""

from typing import Any

from benchmarks.problems.job import Metrics, Results
from benchmarks.problems.space import Params

Asked = list[tuple[Any, Params]]  # each point, after the handle by which it is told


class Optimiser:
    """It is made from a job, a seed and the number of workers. Only `ask` and `tell` are needed for a plain job."""

    is_asynchronous = True  # otherwise it cannot see running trials, and is driven in whole batches

    def ask(self, count: int) -> Asked:
        raise NotImplementedError

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        """None is a crash."""
        raise NotImplementedError

    def add(self, results: Results) -> None:
        raise NotImplementedError

    def charge(self, handle: Any, seconds: float) -> None:
        """In a job with a clock, how long the trial has run. It comes before each report and result."""

    def should_stop(self, handle: Any, step: int, value: float) -> bool:
        return False

    def best(self) -> Params:
        raise NotImplementedError


def loss(metrics: Metrics | None) -> float:
    """For an optimiser that is run on plain jobs alone."""
    assert metrics is not None, "this optimiser cannot be told of a crash"
    return metrics["y"]
