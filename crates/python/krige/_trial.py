"""One point of a study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

from krige import _native

Result = SupportsFloat | Mapping[str, SupportsFloat] | Sequence[SupportsFloat]


@dataclass(slots=True)
class Trial:
    """One point. `state` is queued, running, completed, stopped, failed or lost."""

    id: int
    state: str
    params: dict[str, Any]
    metrics: dict[str, float]
    estimate: dict[str, tuple[float, float]] = field(default_factory=dict, compare=False)
    """For the best trials of a noisy study: the model's mean and spread, by objective."""
    reason: str | None = field(default=None, compare=False)
    """Why it failed or was stopped."""
    imported: bool = field(default=False, compare=False)
    """It is an earlier result, from `add` or `import_file`, and was not measured in this study."""
    origin: str | None = field(default=None, compare=False)
    """How its point was chosen, such as `sobol` or `ei`. A trial from `ask` does not say."""
    duration: float | None = field(default=None, compare=False)
    """The seconds that it ran, once it has ended."""
    _attempt: str | None = field(default=None, repr=False, compare=False)
    _reporter: Callable[[float, Result], bool] | None = field(default=None, repr=False, compare=False)
    _stops: bool = field(default=False, repr=False, compare=False)

    def report(self, step: float, result: Result) -> None:
        """Records the objective part of the way, for the study's stopping rule to judge."""
        if self._reporter is None:
            raise _native.KrigeError("a trial can report only while it runs")
        self._stops = self._reporter(step, result)

    def should_stop(self) -> bool:
        """Whether the last report ended the trial. It then needs no `tell`."""
        return self._stops
