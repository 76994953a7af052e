"""krige's search in an Optuna study: `optuna.create_study(sampler=krige.optuna.KrigeSampler())`.

`pruner=krige.optuna.KrigePruner()` stops trials early by the same model.
"""

import threading
from contextlib import suppress
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler, RandomSampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from krige import _conditions
from krige._proposer import Choice, Conditions, Domain, Observation, Proposer, Range, Shape

__all__ = ["KrigePruner", "KrigeSampler"]

STATES = {TrialState.COMPLETE: "completed", TrialState.PRUNED: "stopped", TrialState.FAIL: "failed"}


def _domain(distribution: BaseDistribution) -> Domain:
    if isinstance(distribution, CategoricalDistribution):
        return Choice(distribution.choices)
    assert isinstance(distribution, (FloatDistribution, IntDistribution))
    is_whole = isinstance(distribution, IntDistribution)
    return Range(distribution.low, distribution.high, distribution.log, distribution.step, is_whole)


def _curve(trial: FrozenTrial, sign: float) -> list[tuple[float, list[float]]]:
    return [(float(step), [sign * value]) for step, value in sorted(trial.intermediate_values.items())]


def _observation(trial: FrozenTrial, signs: list[float]) -> Observation:
    curve = _curve(trial, signs[0])
    losses = [sign * value for sign, value in zip(signs, trial.values or [])]
    if trial.state == TrialState.PRUNED and curve:
        losses = curve[-1][1]
    return Observation(trial.params, STATES[trial.state], losses, getattr(trial, "constraints", {}), curve)


class _Mirror:
    """What has been learned of one study."""

    def __init__(self, proposer: Proposer) -> None:
        self.proposer = proposer
        self.distributions: dict[str, BaseDistribution] = {}
        self.constraints: dict[str, None] = {}
        self.completed: list[dict[str, Any]] = []
        self.name_sets: set[frozenset[str]] = set()
        self.conditions: tuple[dict[str, Domain], Conditions] | None = None
        self.first_open = 0
        self.finished: set[int] = set()

    def follow(self, study: Study) -> None:
        signs = [-1.0 if it == StudyDirection.MAXIMIZE else 1.0 for it in study.directions]
        # A pruner's view of the study would hide the other brackets' trials.
        trials = study._storage.get_all_trials(study._study_id, deepcopy=False)
        for trial in (it for it in trials[self.first_open :] if it.number not in self.finished):
            self.distributions |= trial.distributions
            if trial.state.is_finished():
                self._finish(trial, _observation(trial, signs))
            elif trial.params:
                # It may not have asked for all that was proposed to it yet.
                proposed = self.proposer.observations.get(trial.number, Observation({})).params
                self.proposer.observe(
                    trial.number, Observation({**proposed, **trial.params}, curve=_curve(trial, signs[0]))
                )
        while self.first_open in self.finished:
            self.first_open += 1

    def _finish(self, trial: FrozenTrial, observation: Observation) -> None:
        self.finished.add(trial.number)
        self.constraints |= dict.fromkeys(observation.gaps)
        self.proposer.observe(trial.number, observation)
        if trial.state == TrialState.COMPLETE:
            self.completed.append(trial.params)
            is_known = frozenset(trial.params) in self.name_sets
            self.name_sets.add(frozenset(trial.params))
            if self.conditions and not (is_known and _conditions.predicts(self.conditions[1], trial.params)):
                self.conditions = None

    def shape(self, space: dict[str, BaseDistribution], objectives: int) -> Shape:
        domains = {name: _domain(distribution) for name, distribution in space.items()}
        if self.conditions is None or self.conditions[0] != domains:
            self.conditions = domains, _conditions.infer(domains, self.completed)
        return Shape(domains, objectives, self.conditions[1], tuple(self.constraints))


class KrigeSampler(BaseSampler):
    """Takes running, pruned and failed trials, conditions, constraints and up to four objectives into account.

    `search` has the keys of a study file's `[search]`. A parameter is drawn at random the first time it is asked for.
    """

    def __init__(self, *, seed: int | None = None, **search: Any) -> None:
        self._seed, self._search = Proposer(seed, search).seed, search
        self._is_seeded = seed is not None
        self._random = RandomSampler(seed=None if seed is None else seed % 2**32)
        self._mirrors: dict[str, _Mirror] = {}
        self._identities: dict[str, Any] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """A copy reads its study again; without a seed, it also goes its own way."""
        return {"seed": self._seed if self._is_seeded else None, **self._search}

    def __setstate__(self, state: dict[str, Any]) -> None:
        KrigeSampler.__init__(self, **state)

    def reseed_rng(self) -> None:
        """Threads share the searcher, which keeps their points apart."""
        self._random.reseed_rng()

    def _mirror(self, study: Study) -> _Mirror:
        name = study.study_name
        # A study may be deleted, and another take its name and even its id.
        storage, began = study._storage, None
        with suppress(KeyError):
            began = storage.get_trial(
                storage.get_trial_id_from_study_id_trial_number(study._study_id, 0)
            ).datetime_start
        identity = (storage, began)
        if self._identities.get(name) != identity:
            self._identities[name], self._mirrors[name] = identity, _Mirror(Proposer(self._seed, self._search))
        return self._mirrors[name]

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        with self._lock:
            mirror = self._mirror(study)
            mirror.follow(study)
            return {name: it for name, it in mirror.distributions.items() if not it.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock:
            mirror = self._mirror(study)
            params = mirror.proposer.propose(trial.number, mirror.shape(search_space, len(study.directions)))
        if params is None:
            # Optuna goes on when a finite space is used up.
            return {name: self._random.sample_independent(study, trial, name, it) for name, it in search_space.items()}
        return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        domain = _domain(param_distribution)
        if trial.number == 0 and isinstance(domain, Range):
            # krige's first point is the centre.
            centre = Proposer(self._seed, {}).propose(0, Shape({param_name: domain}, 1))
            assert centre is not None
            return centre[param_name]
        return self._random.sample_independent(study, trial, param_name, param_distribution)

    def _judge(self, study: Study, trial: FrozenTrial, stopping: dict[str, Any]) -> str | None:
        space = self.infer_relative_search_space(study, trial)
        if not space:
            return None
        with self._lock:
            mirror = self._mirror(study)
            mirror.proposer.stop_by(stopping)
            return mirror.proposer.judge(trial.number, mirror.shape(space, 1))


class KrigePruner(BasePruner):
    """Prunes a trial once a new point is a better use of its worker, and says why in its user attribute `stop_reason`.

    `stopping` has the keys of a study file's `[stopping]`. It shares the model of a `KrigeSampler`.
    """

    def __init__(self, **stopping: Any) -> None:
        # So that a mistake shows at once.
        Proposer(0, {}).stop_by(stopping)
        self._stopping = stopping
        # It stands for a sampler that knows nothing of the model.
        self._stand_in = KrigeSampler(seed=0, strategy="random")

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        sampler = study.sampler if isinstance(study.sampler, KrigeSampler) else self._stand_in
        reason = sampler._judge(study, trial, self._stopping)
        if reason is not None:
            study._storage.set_trial_user_attr(trial._trial_id, "stop_reason", reason)
        return reason is not None
