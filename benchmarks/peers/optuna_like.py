"""Optuna and Rustuna, used as their manuals say."""

import importlib
import math
from typing import Any

from benchmarks.peers.base import Asked, Optimiser, loss
from benchmarks.problems.job import Job, Metrics, Results
from benchmarks.problems.space import Params, Space


def suggest(trial: Any, space: Space) -> Params:
    point: Params = {}
    for name, p in space.items():
        if any(point.get(parent) != value for parent, value in p.get("when", {}).items()):
            continue
        if p["type"] == "choice":
            point[name] = trial.suggest_categorical(name, p["values"])
        else:
            point[name] = getattr(trial, f"suggest_{p['type']}")(name, p["low"], p["high"], log=p["log"])
    return point


class Optuna(Optimiser):
    """A crash is a failed trial, which its samplers ignore; with `penalise`, it is told as the worst value so far.

    With `winners`, it starts from the best points of the job's earlier study.
    """

    def __init__(
        self,
        job: Job,
        seed: int,
        workers: int,
        sampler: str,
        pruner: str = "hyperband",
        penalise: bool = False,
        winners: bool = False,
    ):
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.job = job
        self.states = optuna.trial.TrialState
        self.penalise = penalise
        self.worst = -math.inf
        samplers = importlib.import_module("krige.optuna") if sampler == "KrigeSampler" else optuna.samplers
        pruners = {
            "hyperband": optuna.pruners.HyperbandPruner(max_resource=job.steps),
            "median": optuna.pruners.MedianPruner(),
        }
        self.study = optuna.create_study(
            study_name=str(seed),  # Hyperband's brackets go by it
            directions=["minimize"] * len(job.reference),
            sampler=getattr(samplers, sampler)(seed=seed),
            pruner=pruners[pruner] if job.curve else None,
        )
        for point, _ in job.earlier[: workers if winners else 0]:
            self.study.enqueue_trial(point)

    def ask(self, count: int) -> Asked:
        trials = (self.study.ask() for _ in range(count))
        return [(trial, suggest(trial, self.job.space)) for trial in trials]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        if metrics is None and not (self.penalise and self.worst > -math.inf):
            self.study.tell(handle, state=self.states.FAIL)
            return
        metrics = metrics or {"y": self.worst}
        self.worst = max(self.worst, metrics.get("y", 0))
        if self.job.constraints:
            for rule, gap in zip(self.job.constraints, self.job.gaps(handle.params, metrics)):
                handle.set_constraint(rule, gap)
        self.study.tell(handle, [metrics[name] for name in self.job.reference])

    def add(self, results: Results) -> None:
        from optuna import create_trial, distributions

        def distribution(p: dict) -> Any:
            if p["type"] == "choice":
                return distributions.CategoricalDistribution(p["values"])
            kind = distributions.IntDistribution if p["type"] == "int" else distributions.FloatDistribution
            return kind(p["low"], p["high"], log=p["log"])

        kinds = {name: distribution(p) for name, p in self.job.space.items()}
        for point, value in results:
            self.study.add_trial(create_trial(params=point, distributions=kinds, value=value))

    def should_stop(self, handle: Any, step: int, value: float) -> bool:
        handle.report(value, step)
        if not handle.should_prune():
            return False
        self.study.tell(handle, state=self.states.PRUNED)
        return True

    def best(self) -> Params:
        return dict(self.study.best_params)


class Rustuna(Optimiser):
    def __init__(self, job: Job, seed: int, workers: int):
        import rustuna

        self.space = job.space
        self.study = rustuna.create_study(sampler=rustuna.samplers.TPESampler(seed=seed))

    def ask(self, count: int) -> Asked:
        trials = (self.study.ask() for _ in range(count))
        return [(trial.number, suggest(trial, self.space)) for trial in trials]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.study.tell(handle, loss(metrics))
