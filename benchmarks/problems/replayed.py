"""Real tuning jobs, replayed from public data. docs/benchmarks.md says what the folder of tables holds."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.problems.job import Clock, Job, Problem
from benchmarks.problems.space import Params, Space, choice, integer, random_points, real, to_unit

Training = tuple[np.ndarray, float]  # the loss after each step, and the seconds that all steps took


@dataclass(frozen=True)
class Task:
    space: Space
    train: Callable[[Params], Training]
    optimum: float


Family = Callable[[Path, int], Task]  # each seed is another task, until they start again


class Table:
    """Answers a point with the nearest recorded training, by a distance in which important parameters weigh more.

    Unless the table is a whole grid, no training is given to two points: a new point gets new noise.
    """

    def __init__(self, path: Path, seed: int):
        with np.load(path) as file:
            self.space: Space = json.loads(str(file["space"]))
            self.is_grid = bool(file["is_grid"])
            task = file["tasks"][seed % len(file["tasks"])]
            rows = file[f"{task}.rows"]
            self.losses = file[f"{task}.losses"].astype(float)
            self.seconds = file[f"{task}.seconds"]
            self.weights = file[f"{task}.weights"]
        self.units = np.array([to_unit(self.space, self._point(row)) for row in rows.tolist()])
        self.is_choice = np.array([p["type"] == "choice" for p in self.space.values()])
        self.answers: dict[tuple, int] = {}

    def _point(self, row: list[float]) -> Params:
        return {name: p["values"][int(x)] if "values" in p else x for (name, p), x in zip(self.space.items(), row)}

    def train(self, params: Params) -> Training:
        unit = to_unit(self.space, params)
        key = tuple(unit)
        if key not in self.answers:
            gaps = self.units - unit
            distances = np.where(self.is_choice, gaps != 0, gaps * gaps) @ self.weights
            if not self.is_grid:
                distances[list(self.answers.values())] += 1000
            self.answers[key] = int(np.argmin(distances))
        return self.losses[self.answers[key]], float(self.seconds[self.answers[key]])


def tabled(name: str, folder: Path, seed: int) -> Task:
    table = Table(folder / f"{name}.npz", seed)
    return Task(table.space, table.train, float(table.losses[:, -1].min()))


@cache
def _session(path: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _yahpo(path: Path, categories: list[list[int]], numbers: list[list[float]]) -> np.ndarray:
    """A YAHPO Gym model's metrics, a row for each row of inputs."""
    inputs = {"x_cat": np.array(categories, np.int32), "x_cont": np.array(numbers, np.float32)}
    return np.array(_session(path).run(None, inputs)[0], float)


def _listed(folder: Path, family: str, seed: int) -> tuple[int, float]:
    """A task's code in its model, and its lowest known loss."""
    tasks = json.loads((folder / "tasks.json").read_text())[family]
    return tuple(tasks[seed % len(tasks)])


def network(folder: Path, seed: int) -> Task:
    """LCBench's validation error, in per cent. Its model invents optima in corners, so losses have a floor."""
    code, floor = _listed(folder, "network", seed)
    epochs = range(1, 53)
    space = {
        "batch_size": integer(16, 512, log=True),
        "learning_rate": real(1e-4, 0.1, log=True),
        "momentum": real(0.1, 0.99),
        "weight_decay": real(1e-5, 0.1),
        "num_layers": integer(1, 5),
        "max_units": integer(64, 1024, log=True),
        "max_dropout": real(0, 1),
    }

    def train(params: Params) -> Training:
        settings = [params[name] for name in space]
        metrics = _yahpo(folder / "lcbench.onnx", [[code] for _ in epochs], [[epoch, *settings] for epoch in epochs])
        seconds, accuracies = metrics.T[:2]
        return np.maximum(100 - accuracies, floor), float(seconds[-1])

    return Task(space, train, floor)


def xgboost(folder: Path, seed: int) -> Task:
    """The cross-validated log loss of boosted trees. There is no curve."""
    code, optimum = _listed(folder, "xgboost", seed)
    imputations = ["hist", "mean", "median"]
    numbers = {
        "nrounds": integer(7, 2981, log=True),
        "eta": real(1e-3, 1, log=True),
        "gamma": real(5e-5, 7, log=True),
        "lambda": real(1e-3, 1000, log=True),
        "alpha": real(1e-3, 1000, log=True),
        "subsample": real(0.1, 1),
        "max_depth": integer(1, 15),
        "min_child_weight": real(2.72, 148, log=True),
        "colsample_bytree": real(0.01, 1),
        "colsample_bylevel": real(0.01, 1),
    }
    tree_booster = 3
    fixed = {"rate_drop": 0, "skip_drop": 0, "train_share": 1, "folds": 10}

    def train(params: Params) -> Training:
        categories = [code, tree_booster, imputations.index(params["impute"]) + 1]
        settings = [params[name] for name in numbers] + list(fixed.values())
        (metrics,) = _yahpo(folder / "rbv2_xgboost.onnx", [categories], [settings])
        return metrics[5:6], float(metrics[6])

    return Task(numbers | {"impute": choice(*imputations)}, train, optimum)


TABLES = ("text-rnn", "resnet", "translation", "convolution", "suzuki")
FAMILIES: dict[str, Family] = {"network": network, "xgboost": xgboost} | {it: partial(tabled, it) for it in TABLES}


def final_loss(task: Task) -> Problem:
    return Problem(task.space, lambda params: float(task.train(params)[0][-1]), task.optimum)


def timed(family: Family, folder: Path, seed: int, trainings: int) -> Job:
    """With its curves and its times, and the compute of so many usual trainings."""
    # A table of its own, whose trainings may all be given out again.
    sample = family(folder, seed)
    curves, seconds = zip(*map(sample.train, random_points(sample.space, 200)))
    usual = float(np.mean(seconds))
    task = family(folder, seed)
    return Job(
        task.space,
        lambda params: None,
        task.optimum,
        curve=lambda params: iter(task.train(params)[0]),
        steps=len(curves[0]),
        first_score=float(np.quantile([curve[-1] for curve in curves], 0.75)),
        clock=Clock(lambda params: task.train(params)[1], usual, trainings * usual),
    )
