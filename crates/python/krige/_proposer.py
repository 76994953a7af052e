"""Search for a framework that keeps the trials itself, and describes parameters in its own way."""

import math
import secrets
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

from krige import _native


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    step: float | None = None
    is_whole: bool = False

    def table(self) -> dict[str, Any]:
        kind = int if self.is_whole else float
        low, high, step = kind(self.low), kind(self.high), self.step and kind(self.step)
        return {"type": kind.__name__, "low": low, "high": high, "log": self.log, "step": step}

    def encode(self, value: Any) -> Any:
        return float(value)

    def decode(self, code: Any) -> Any:
        return min(max(code, self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """Any Python objects. They go by their place, which is in order if all are numbers."""

    values: Sequence[Any]

    @cached_property
    def _places(self) -> list[Any]:
        is_number = (isinstance(it, Real) and not isinstance(it, bool) and it == it for it in self.values)
        if all(is_number) and len(set(self.values)) == len(self.values):
            ranks = {value: rank for rank, value in enumerate(sorted(self.values))}
            return [ranks[value] for value in self.values]
        return [str(index) for index in range(len(self.values))]

    def table(self) -> dict[str, Any]:
        return {"type": "choice", "values": self._places}

    def encode(self, value: Any) -> Any:
        known = list(self.values)
        same = (index for index, it in enumerate(known) if it is value)
        index = next(same, known.index(value) if value in known else None)
        return None if index is None else self._places[index]

    def decode(self, code: Any) -> Any:
        return self.values[self._places.index(code)]


Domain = Range | Choice
Conditions = dict[str, tuple[str, list[Any]]]
"""For each conditional parameter: its parent, and the parent's values for which it is active."""


@dataclass
class Observation:
    """Less is better for losses, and a gap above 0 is a broken constraint."""

    params: Mapping[str, Any]
    state: str = "running"
    losses: list[float] = field(default_factory=list)
    gaps: Mapping[str, float] = field(default_factory=dict)
    curve: list[tuple[float, list[float]]] = field(default_factory=list)


@dataclass(frozen=True)
class Shape:
    domains: dict[str, Domain]
    objectives: int
    conditions: Conditions = field(default_factory=dict)
    constraints: tuple[str, ...] = ()

    @property
    def codes(self) -> dict[str, str]:
        """What the native searcher calls each parameter."""
        return {name: f"p{index}" for index, name in enumerate(self.domains)}


class Proposer:
    """It may be pickled, and its shape may change: the native searcher is then made again from the observations."""

    _stopping: dict[str, Any] | None = None

    def __init__(self, seed: int | None, search: Mapping[str, Any]) -> None:
        self.seed = secrets.randbits(64) if seed is None else seed
        self.search = dict(search)
        self.observations: dict[int, Observation] = {}
        self._unseen: set[int] = set()
        self._built: tuple[Shape, _native.Searcher] | None = None
        # So that a mistake in `search` shows at once.
        self._searcher(Shape({"x": Range(0, 1)}, 1))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_built": None}

    def observe(self, number: int, observation: Observation) -> None:
        if self.observations.get(number) != observation:
            self.observations[number] = observation
            self._unseen.add(number)

    def propose(self, number: int, shape: Shape) -> dict[str, Any] | None:
        """The values of trial `number`, which is then running; or None if every point has been tried."""
        points, fallback = self._updated(shape).propose(1)
        if fallback is not None:
            warnings.warn(f"krige: {fallback}", RuntimeWarning, stacklevel=2)
        if not points:
            return None
        found = points[0]
        params = {name: shape.domains[name].decode(found[code]) for name, code in shape.codes.items() if code in found}
        self.observe(number, Observation(params))
        return params

    def stop_by(self, stopping: dict[str, Any]) -> None:
        """`stopping` has the keys of a study file's `[stopping]`."""
        if stopping != self._stopping:
            self._stopping = stopping
            self._built = None
            self._searcher(Shape({"x": Range(0, 1)}, 1))

    def judge(self, number: int, shape: Shape) -> str | None:
        """Why trial `number` should stop at the end of its curve, if it should."""
        return self._updated(shape).judge(number + 1)

    def _updated(self, shape: Shape) -> _native.Searcher:
        if self._built is None or self._built[0] != shape:
            self._built, self._unseen = (shape, self._searcher(shape)), set(self.observations)
        searcher, names = self._built[1], shape.codes
        for number in sorted(self._unseen):
            it = self.observations[number]
            codes = {names[k]: shape.domains[k].encode(value) for k, value in it.params.items() if k in names}
            gaps = [it.gaps.get(name, math.nan) for name in shape.constraints]
            searcher.observe(number + 1, codes, it.state, (it.losses, gaps, it.curve))
        self._unseen.clear()
        return searcher

    def _searcher(self, shape: Shape) -> _native.Searcher:
        names = shape.codes
        params = {names[name]: domain.table() for name, domain in shape.domains.items()}
        for name, (parent, values) in shape.conditions.items():
            params[names[name]]["when"] = {names[parent]: [shape.domains[parent].encode(it) for it in values]}
        spec = {
            "objectives": {f"loss{index}": "minimize" for index in range(shape.objectives)},
            "constraints": [f"constraint_{index} <= 0" for index in range(len(shape.constraints))],
            "params": params,
            "search": self.search,
            "stopping": self._stopping,
        }
        return _native.Searcher(spec, self.seed)
