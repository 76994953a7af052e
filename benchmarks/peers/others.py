"""The peers that are run on plain jobs alone, each on its default settings."""

import itertools
from typing import Any

import numpy as np

from benchmarks.peers.base import Asked, Optimiser, loss
from benchmarks.problems.job import Job, Metrics, Results
from benchmarks.problems.space import from_unit, typed


class Ax(Optimiser):
    def __init__(self, job: Job, seed: int, workers: int):
        import logging

        from ax.api import client, configs

        logging.disable(logging.WARNING)
        self.client = client.Client(random_seed=seed)
        self.client.configure_experiment(parameters=[
            configs.ChoiceParameterConfig(k, p["values"], "str", is_ordered=False) if p["type"] == "choice"
            else configs.RangeParameterConfig(k, (p["low"], p["high"]), p["type"], scaling="log" if p["log"] else None)
            for k, p in job.space.items()
        ])  # fmt: skip
        self.client.configure_optimization(objective="-y")
        self.client.configure_generation_strategy(
            initialization_random_seed=seed, allow_exceeding_initialization_budget=True
        )

    def ask(self, count: int) -> Asked:
        return list(self.client.get_next_trials(max_trials=count).items())

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.client.complete_trial(handle, {"y": loss(metrics)})

    def add(self, results: Results) -> None:
        for point, value in results:
            self.tell(self.client.attach_trial(point), {"y": value})


class Hebo(Optimiser):
    is_asynchronous = False

    def __init__(self, job: Job, seed: int, workers: int):
        import torch
        from hebo.design_space.design_space import DesignSpace
        from hebo.optimizers.hebo import HEBO

        np.random.seed(seed)
        torch.manual_seed(seed)
        kind = {("float", False): "num", ("float", True): "pow", ("int", False): "int", ("int", True): "pow_int"}
        self.hebo = HEBO(DesignSpace().parse([
            {"name": k, "type": "cat", "categories": p["values"]} if p["type"] == "choice"
            else {"name": k, "type": kind[p["type"], p["log"]], "lb": p["low"], "ub": p["high"]}
            for k, p in job.space.items()
        ]), scramble_seed=seed)  # fmt: skip
        self.space = job.space

    def ask(self, count: int) -> Asked:
        points = [typed(self.space, row) for row in self.hebo.suggest(n_suggestions=count).to_dict("records")]
        return list(zip(points, points))

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.add([(handle, loss(metrics))])

    def add(self, results: Results) -> None:
        import pandas

        points, values = zip(*results)
        self.hebo.observe(pandas.DataFrame(list(points)), np.array(values)[:, None])


class Vizier(Optimiser):
    """Vizier's default designer, GP-UCB-PE, padded so that it seldom recompiles."""

    def __init__(self, job: Job, seed: int, workers: int):
        import jax
        from vizier import algorithms
        from vizier import pyvizier as vz
        from vizier._src.algorithms.designers import gp_ucb_pe
        from vizier.pyvizier.converters import padding

        jax.config.update("jax_enable_x64", True)
        jax.clear_caches()
        problem = vz.ProblemStatement()
        problem.metric_information.append(vz.MetricInformation("y", goal=vz.ObjectiveMetricGoal.MINIMIZE))
        for k, p in job.space.items():
            if p["type"] == "choice":
                problem.search_space.root.add_categorical_param(k, p["values"])
            else:
                add = getattr(problem.search_space.root, f"add_{p['type']}_param")
                add(k, p["low"], p["high"], scale_type=vz.ScaleType.LOG if p["log"] else vz.ScaleType.LINEAR)
        schedule = padding.PaddingSchedule(num_trials=padding.PaddingType.POWERS_OF_2)
        self.designer = gp_ucb_pe.VizierGPUCBPEBandit(problem, rng=jax.random.PRNGKey(seed), padding_schedule=schedule)
        self.vz, self.algorithms, self.space = vz, algorithms, job.space
        self.ids = itertools.count(1)
        self.active: dict[int, Any] = {}
        self.finished: list[Any] = []

    def ask(self, count: int) -> Asked:
        active = self.algorithms.ActiveTrials(list(self.active.values()))
        self.designer.update(self.algorithms.CompletedTrials(self.finished), active)
        self.finished = []
        trials = [s.to_trial(next(self.ids)) for s in self.designer.suggest(count)]
        self.active |= {t.id: t for t in trials}
        return [(t.id, typed(self.space, t.parameters.as_dict())) for t in trials]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.finished.append(self.active.pop(handle).complete(self.vz.Measurement({"y": loss(metrics)})))

    def add(self, results: Results) -> None:
        for point, value in results:
            trial = self.vz.Trial(id=next(self.ids), parameters=point)
            self.finished.append(trial.complete(self.vz.Measurement({"y": value})))


class Cma(Optimiser):
    """pycma from the centre of the job.space, one generation per batch."""

    is_asynchronous = False

    def __init__(self, job: Job, seed: int, workers: int):
        import cma

        options = {"bounds": [0, 1], "popsize": workers, "seed": seed + 1, "verbose": -9}
        self.cma, self.space = cma.CMAEvolutionStrategy([0.5] * len(job.space), 0.2, options), job.space
        self.told: list[tuple[np.ndarray, float]] = []

    def ask(self, count: int) -> Asked:
        if self.told:
            self.cma.tell(*map(list, zip(*self.told)))
            self.told = []
        return [(x, from_unit(self.space, x)) for x in self.cma.ask()[:count]]

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.told.append((handle, loss(metrics)))


class Egobox(Optimiser):
    """Float spaces only; used for timing."""

    is_asynchronous = False

    def __init__(self, job: Job, seed: int, workers: int):
        self.space, self.seed = job.space, seed
        self.x: list[list[float]] = []
        self.y: list[float] = []

    def ask(self, count: int) -> Asked:
        import egobox

        bounds = [[p["low"], p["high"]] for p in self.space.values()]
        egor = egobox.Egor(bounds, qei_config=egobox.QEiConfig(batch=count))
        rows = egor.suggest(np.array(self.x), np.array(self.y)[:, None], seed=self.seed)
        points = [dict(zip(self.space, map(float, row))) for row in rows]
        return list(zip(points, points))

    def tell(self, handle: Any, metrics: Metrics | None) -> None:
        self.add([(handle, loss(metrics))])

    def add(self, results: Results) -> None:
        self.x += [[p[k] for k in self.space] for p, _ in results]
        self.y += [value for _, value in results]
