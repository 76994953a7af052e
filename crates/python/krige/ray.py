"""krige's search in Ray Tune: `tune.TuneConfig(search_alg=krige.ray.KrigeSearch(), ...)`.

`scheduler=krige.ray.KrigeScheduler()` stops trials early by the same model.
"""

import copy
import logging
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import cloudpickle
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher, sample
from ray.tune.search.variant_generator import assign_value, parse_spec_vars
from ray.tune.utils import flatten_dict

from krige._proposer import Choice, Domain, Observation, Proposer, Range, Shape

__all__ = ["KrigeScheduler", "KrigeSearch"]

Keys = tuple[Any, ...]


def _domain(name: str, domain: sample.Domain) -> Domain:
    sampler, step = domain.get_sampler(), None
    if isinstance(sampler, sample.Quantized):
        sampler, step = sampler.get_sampler(), sampler.q
    if isinstance(domain, sample.Categorical):
        if any(parse_spec_vars({"choices": list(domain.categories)})[1:]):
            raise ValueError(f"KrigeSearch cannot search a range inside the choice `{name}`; move it out")
        return Choice(domain.categories)
    is_whole, log = isinstance(domain, sample.Integer), isinstance(sampler, sample.LogUniform)
    if not isinstance(domain, (sample.Float, sample.Integer)) or not (log or isinstance(sampler, sample.Uniform)):
        raise ValueError(f"KrigeSearch cannot search `{name}`; use a uniform or log-uniform range, or a choice")
    if step is None or (is_whole and step == 1):
        # Tune leaves out an integer's upper bound, unless it is quantised.
        return Range(domain.lower, domain.upper - is_whole, log, None, is_whole)
    low, high = math.ceil(domain.lower / step - 1e-9) * step, math.floor(domain.upper / step + 1e-9) * step
    return Range(float(f"{low:.14e}"), float(f"{high:.14e}"), log, step, is_whole)


def _name(keys: Keys) -> str:
    return "/".join(map(str, keys))


class KrigeSearch(Searcher):
    """Takes running, stopped and failed trials into account. `metric` and `mode` may be lists, for a Pareto front.

    `space`, `metric` and `mode` come from the Tuner if they are left out. `points_to_evaluate` are tried first, and
    `search` has the keys of a study file's `[search]`.
    """

    _metric: Any
    _mode: Any

    def __init__(
        self,
        space: Mapping[str, Any] | None = None,
        metric: str | list[str] | None = None,
        mode: str | list[str] | None = None,
        *,
        points_to_evaluate: Iterable[Mapping[str, Any]] = (),
        seed: int | None = None,
        **search: Any,
    ) -> None:
        super().__init__(metric=metric, mode=mode)
        self._proposer = Proposer(seed, search)
        self._first = list(points_to_evaluate)
        self._template: dict[str, Any] = {}
        self._domains: dict[Keys, Domain] = {}
        self._numbers: dict[str, int] = {}
        self._curves: dict[str, list[tuple[float, list[float]]]] = {}
        self.set_search_properties(None, None, dict(space or {}))

    def set_search_properties(self, metric: str | None, mode: str | None, config: dict[str, Any], **_: Any) -> bool:
        _, domains, grids = parse_spec_vars(config)
        if grids:
            raise ValueError(f"KrigeSearch cannot use grid_search for `{_name(grids[0][0])}`; use tune.choice")
        if domains and self._domains:
            return False
        # Tune replaces a list whole, so a suggestion needs the constants beside each range too.
        self._template = self._template or {keys[0]: config[keys[0]] for keys, _ in domains}
        self._domains = self._domains or {keys: _domain(_name(keys), domain) for keys, domain in domains}
        self._metric, self._mode = self._metric or metric, self._mode or mode
        return True

    def _objectives(self) -> list[tuple[str, float]]:
        if not self._mode or not self._domains:
            raise ValueError("KrigeSearch needs a search space, a `metric` and a `mode`; give them to it or the Tuner")
        metrics, modes = (it if isinstance(it, list) else [it] for it in (self._metric or "_metric", self._mode))
        pairs = zip(metrics, modes, strict=True)
        return [(metric, -1.0 if mode == "max" else 1.0) for metric, mode in pairs if mode != "obs"]

    def _flat(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The values that `point` has for the ranges, whether it is nested or has names such as `a/b`."""
        flat = {name: point[name] for name in map(_name, self._domains) if name in point}
        for keys in self._domains:
            with suppress(LookupError, TypeError):
                flat[_name(keys)] = reduce(getitem, keys, point)
        return flat

    def _losses(self, result: Mapping[str, Any] | None) -> list[float]:
        flat = flatten_dict(dict(result or {}))
        return [sign * float(math.nan if flat.get(it) is None else flat[it]) for it, sign in self._objectives()]

    def _shape(self) -> Shape:
        return Shape({_name(keys): domain for keys, domain in self._domains.items()}, len(self._objectives()))

    def _judge(self, trial_id: str, result: dict[str, Any], stopping: dict[str, Any]) -> str | None:
        """It comes before `on_trial_result`, which a stopped trial does not get."""
        number = self._numbers[trial_id]
        earlier = self._curves.get(trial_id, [])
        curve = [*earlier, (len(earlier) + 1.0, self._losses(result))]
        params = self._proposer.observations[number].params
        self._proposer.stop_by(stopping)
        self._proposer.observe(number, Observation(params, curve=curve))
        reason = self._proposer.judge(number, self._shape())
        if reason is not None:
            self._proposer.observe(number, Observation(params, "stopped", curve[-1][1], curve=curve))
        return reason

    def suggest(self, trial_id: str) -> dict[str, Any] | str:
        number = self._numbers[trial_id] = len(self._numbers)
        shape = self._shape()
        given = self._flat(self._first.pop(0)) if self._first else {}
        proposed = given if given.keys() >= shape.domains.keys() else self._proposer.propose(number, shape)
        if proposed is None:
            return str(Searcher.FINISHED)
        params, config = proposed | given, copy.deepcopy(self._template)
        self._proposer.observe(number, Observation(params))
        for keys in self._domains:
            assign_value(config, keys, params[_name(keys)])
        return config

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if all(map(math.isfinite, losses := self._losses(result))):
            curve = self._curves.setdefault(trial_id, [])
            curve.append((len(curve) + 1.0, losses))

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        number, losses, curve = self._numbers[trial_id], self._losses(result), self._curves.pop(trial_id, [])
        if self._proposer.observations[number].state == "stopped":
            return
        if result is None and curve:
            # A scheduler has ended a trial that it had paused.
            losses = curve[-1][1]
        if not curve or curve[-1][1] != losses:
            curve.append((len(curve) + 1.0, losses))
        # Tune does not say whether a scheduler ended the trial, but it is then shorter than others.
        longest = max((len(it.curve) for it in self._proposer.observations.values()), default=0)
        is_sound = not error and all(map(math.isfinite, losses))
        state = "failed" if not is_sound else "stopped" if 1 < longest and len(curve) < longest - 1 else "completed"
        params = self._proposer.observations[number].params
        self._proposer.observe(number, Observation(params, state, losses, curve=curve if is_sound else []))

    def add_evaluated_point(
        self,
        parameters: dict[str, Any],
        value: float,
        error: bool = False,
        pruned: bool = False,
        intermediate_values: list[float] | None = None,
    ) -> None:
        number = self._numbers[f"added {len(self._numbers)}"] = len(self._numbers)
        values = value if isinstance(value, (list, tuple)) else [math.nan if value is None else value]
        losses = [sign * it for (_, sign), it in zip(self._objectives(), values)]
        state = "failed" if error else "lost" if pruned else "completed"
        self._proposer.observe(number, Observation(flatten_dict(parameters) | self._flat(parameters), state, losses))

    def get_state(self) -> dict[str, Any]:
        return self.__dict__.copy()

    def set_state(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).write_bytes(cloudpickle.dumps(self.get_state()))

    def restore(self, checkpoint_path: str) -> None:
        self.set_state(cloudpickle.loads(Path(checkpoint_path).read_bytes()))


class KrigeScheduler(FIFOScheduler):
    """Stops a trial once a new point is a better use of its worker, by the model of the Tuner's `KrigeSearch`.

    `stopping` has the keys of a study file's `[stopping]`, such as `max_step`. Each report of a trial is one step.
    """

    def __init__(self, **stopping: Any) -> None:
        super().__init__()
        # So that a mistake shows at once.
        Proposer(0, {}).stop_by(stopping)
        self._stopping = stopping

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> str:
        search = tune_controller.search_alg
        # Tune wraps a searcher, as it does to limit concurrency.
        while not isinstance(search, KrigeSearch):
            if not hasattr(search, "searcher"):
                raise ValueError("KrigeScheduler needs `search_alg=krige.ray.KrigeSearch()` in the same TuneConfig")
            search = search.searcher
        reason = search._judge(trial.trial_id, result, self._stopping)
        if reason is None:
            return str(self.CONTINUE)
        logging.getLogger("krige").info("trial %s was %s", trial.trial_id, reason)
        return str(self.STOP)
