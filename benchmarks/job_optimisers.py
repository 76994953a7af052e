"""krige and Optuna behind one interface for jobs, each used as its manual says."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from job_problems import Job, Metrics
from optimisers import Asked
from problems import Params


class Krige:
    def __init__(self, job: Job, seed: int, rule: str | None = "asha"):
        import krige

        spec: dict[str, Any] = {"seed": seed, "params": job.space, "constraints": job.constraints}
        spec["objectives"] = dict.fromkeys(job.reference, "minimize")
        spec["search"] = {"repeats": job.noise > 0}
        spec["stopping"] = {"rule": rule} if job.curve and rule else None
        self.study = krige.Study(spec, store="memory")

    def ask(self, count: int) -> Asked:
        try:
            trials = self.study.ask(count)
        except RuntimeError:  # a run of failures has paused it; they are run again, and count again
            self.study.resume()
            trials = self.study.ask(count)
        return [(trial, trial.params) for trial in trials]

    def should_stop(self, trial: Any, step: int, value: float) -> bool:
        trial.report(step, value)
        return bool(trial.should_stop())

    def tell(self, trial: Any, metrics: Metrics | None) -> None:
        self.study.tell(trial, metrics or math.nan)

    def best(self) -> Params:
        assert self.study.best
        return self.study.best.params


class Optuna:
    """A crash is a failed trial, which its samplers ignore; with `penalise`, it is told as the worst value so far."""

    def __init__(self, job: Job, seed: int, sampler: str, penalise: bool = False):
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.job, self.states, self.penalise, self.worst = job, optuna.trial.TrialState, penalise, -math.inf
        self.study = optuna.create_study(
            study_name=str(seed),  # Hyperband's brackets go by it
            directions=["minimize"] * len(job.reference),
            sampler=getattr(optuna.samplers, sampler)(seed=seed),
            pruner=optuna.pruners.HyperbandPruner(max_resource=job.steps) if job.curve else None,
        )

    def _suggest(self, trial: Any) -> Params:
        for name, p in self.job.space.items():
            if any(trial.params.get(parent) != value for parent, value in p.get("when", {}).items()):
                continue
            if p["type"] == "choice":
                trial.suggest_categorical(name, p["values"])
            else:
                getattr(trial, f"suggest_{p['type']}")(name, p["low"], p["high"], log=p["log"])
        return dict(trial.params)

    def ask(self, count: int) -> Asked:
        return [(trial, self._suggest(trial)) for trial in (self.study.ask() for _ in range(count))]

    def should_stop(self, trial: Any, step: int, value: float) -> bool:
        trial.report(value, step)
        if not trial.should_prune():
            return False
        self.study.tell(trial, state=self.states.PRUNED)
        return True

    def tell(self, trial: Any, metrics: Metrics | None) -> None:
        if metrics is None and not (self.penalise and self.worst > -math.inf):
            self.study.tell(trial, state=self.states.FAIL)
            return
        metrics = metrics or {"y": self.worst}
        self.worst = max(self.worst, metrics.get("y", 0))
        for rule, gap in zip(self.job.constraints, self.job.gaps(trial.params, metrics)):
            trial.set_constraint(rule, gap)
        self.study.tell(trial, [metrics[name] for name in self.job.reference])

    def best(self) -> Params:
        return dict(self.study.best_params)


OPTIMISERS: dict[str, Callable[[Job, int], Any]] = {
    "krige": Krige,
    "krige-median": partial(Krige, rule="median"),
    "krige-unstopped": partial(Krige, rule=None),
    "optuna-gp": partial(Optuna, sampler="GPSampler"),
    "optuna-tpe": partial(Optuna, sampler="TPESampler"),
    "gp-penalised": partial(Optuna, sampler="GPSampler", penalise=True),
}
