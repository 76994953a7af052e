"""Jobs with conditions, constraints, crashes, several objectives, learning curves and noise."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.problems import models
from benchmarks.problems.job import Job, Metrics, plain
from benchmarks.problems.space import Params, box, choice, integer, real, vector


def regret(function: int, dim: int, seed: int) -> tuple[Callable[[np.ndarray], float], np.ndarray]:
    """A BBOB function with its minimum at 0 and its median at 1, and where that minimum is."""
    import cocoex

    f = cocoex.BareProblem("bbob", function, dim, seed + 1)
    scale = np.median([f(x) - f.best_value() for x in np.random.default_rng(0).uniform(-5, 5, (200, dim))])
    return lambda x: float((f(x) - f.best_value()) / scale), np.array(f.best_parameter())


def branches(function: int, count: int, own: int, shared: int, seed: int, nested: bool = False) -> Job:
    """Each branch has parameters of its own and a floor of its own; nested, pairs of them share a parent."""
    floors = np.random.default_rng(seed).permutation(count) * 0.1
    parts = [regret(function, own, 10 * seed + branch)[0] for branch in range(count)]
    common, names = regret(function, shared, seed)[0], [f"b{branch}" for branch in range(count)]
    space = box(shared, -5, 5) | {"kind": choice(*(names[::2] if nested else names))}
    for branch, name in enumerate(names):
        parent = f"in_{names[branch - branch % 2]}" if nested else "kind"
        space.setdefault(parent, choice(*names[branch : branch + 2]) | {"when": {"kind": name}})
        space |= {f"{name}_{i}": real(-5, 5) | {"when": {parent: name}} for i in range(own)}

    def evaluate(p: Params) -> Metrics:
        name = p[f"in_{p['kind']}"] if nested else p["kind"]
        branch, pick = names.index(name), lambda start: vector({k: v for k, v in p.items() if k.startswith(start)})
        return {"y": common(pick("x")) + parts[branch](pick(f"{name}_")) + floors[branch]}

    return Job(space, evaluate, 0.0)


def solvers(dataset: str, seed: int) -> Job:
    """A real network whose solvers each have their own settings."""
    base = models.mlp(dataset, seed)
    sgd, adam = {"when": {"solver": "sgd"}}, {"when": {"solver": "adam"}}
    space = base.space | {
        "momentum": real(0, 0.99) | sgd,
        "learning_rate": choice("constant", "invscaling") | sgd,
        "power_t": real(0.01, 0.5, log=True) | {"when": {"learning_rate": "invscaling"}},
        "beta_1": real(0.1, 0.99) | adam,
        "beta_2": real(0.5, 0.9999) | adam,
        "epsilon": real(1e-9, 1e-1, log=True) | adam,
    }
    job = plain(replace(base, space={"solver": space.pop("solver")} | space))
    return replace(job, first_score=None)


def walled(function: int, dim: int, walls: int, kind: str, seed: int, margin: float = 0.0, slope: float = 0.03) -> Job:
    """The loss falls towards flat walls through the optimum, past which a `rule` or a `metric` forbids it, or it will
    `crash`. With a margin, the walls stand that far from the optimum instead."""
    (f, best), rng = regret(function, dim, seed), np.random.default_rng(seed)
    normals = rng.normal(size=(walls, dim)) * (rng.random((walls, dim)).argsort() < max(2, dim // 2))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    space = box(dim, -5, 5)

    def evaluate(p: Params) -> Metrics | None:
        past = normals @ (vector(p) - best) - margin
        if kind == "crash" and past.max() > 0:
            return None
        tilt = 0.0 if margin else slope * past.sum()
        return {"y": f(vector(p)) - tilt} | {f"cost{i}": math.exp(gap / 3) for i, gap in enumerate(past)}

    rules = [
        " + ".join(f"{w} * {x}" for w, x in zip(row, space) if w) + f" <= {row @ best + margin}" for row in normals
    ]
    costs = [f"cost{i} <= 1" for i in range(walls)]
    return Job(space, evaluate, 0.0, {"rule": rules, "metric": costs, "crash": []}[kind])


def vessel(seed: int) -> Job:
    """The pressure vessel of the engineering literature, with plates of any thickness."""

    def evaluate(p: Params) -> Metrics:
        shell, head, radius, length = p["shell"], p["head"], p["radius"], p["length"]
        cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
        cost += 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
        return {"y": cost, "volume": math.pi * radius**2 * (length + 4 / 3 * radius)}

    space = {"shell": real(0.1, 4), "head": real(0.1, 4), "radius": real(10, 100), "length": real(10, 200)}
    return Job(space, evaluate, 5885.33, ["0.0193 * radius <= shell", "0.00954 * radius <= head", "1296000 <= volume"])


def sized(dataset: str, seed: int) -> Job:
    """Real boosting, which also reports how many leaves it may have grown."""
    base = models.boosting(dataset, seed)
    leaves = lambda p: p["n_estimators"] * min(p["num_leaves"], 1 + 400 * p["subsample"] / p["min_child_samples"])  # noqa: E731
    return Job(base.space, lambda p: {"y": base.evaluate(p), "leaves": leaves(p)})


def small_model(dataset: str, seed: int) -> Job:
    return replace(sized(dataset, seed), constraints=["leaves <= 60"])


def loss_against_size(dataset: str, seed: int) -> Job:
    return replace(sized(dataset, seed), reference={"y": 0.9 if dataset == "diabetes" else 0.5, "leaves": 600})


def out_of_memory(dataset: str, seed: int) -> Job:
    """A real network on a device too small for the larger ones."""
    base = models.mlp(dataset, seed)
    return Job(
        base.space, lambda p: {"y": base.evaluate(p)} if p["width"] * p["depth"] * p["batch_size"] < 3000 else None
    )


def flaky(job: Job, share: float, seed: int) -> Job:
    rng = np.random.default_rng(seed)
    return replace(job, evaluate=lambda p: None if rng.random() < share else job.evaluate(p))


def zdt(number: int, dim: int, seed: int) -> Job:
    """Its optimal distance variables are moved off the walls, to a place that the seed picks."""
    best = np.random.default_rng(seed).uniform(0.15, 0.85, dim - 1)

    def evaluate(p: Params) -> Metrics:
        x, g = p["x000"], 1 + 9 * np.abs(vector(p)[1:] - best).mean()
        ripple = x / g * math.sin(10 * math.pi * x) if number == 3 else 0
        return {"f0": x, "f1": g * (1 - (x / g) ** (2 if number == 2 else 0.5) - ripple)}

    return Job(box(dim, 0, 1), evaluate, reference={"f0": 1.1, "f1": 3.0})


def dtlz2(objectives: int, dim: int, seed: int) -> Job:
    best = np.random.default_rng(seed).uniform(0.15, 0.85, dim - objectives + 1)

    def evaluate(p: Params) -> Metrics:
        angles, rest = np.split(vector(p), [objectives - 1])
        cosines = np.cumprod([1, *np.cos(angles * math.pi / 2)])
        values = (1 + ((rest - best) ** 2).sum()) * cosines * [*np.sin(angles * math.pi / 2), 1]
        return {f"f{i}": float(value) for i, value in enumerate(values)}

    return Job(box(dim, 0, 1), evaluate, reference={f"f{i}": 1.2 for i in range(objectives)})


def rivals(functions: tuple[int, ...], dim: int, seed: int) -> Job:
    """Several BBOB functions, each with its optimum elsewhere."""
    parts = {f"f{i}": regret(function, dim, 7 * seed + i) for i, function in enumerate(functions)}
    corner = {name: 1.1 * max(f(best) for _, best in parts.values()) for name, (f, _) in parts.items()}
    return Job(box(dim, -5, 5), lambda p: {name: f(vector(p)) for name, (f, _) in parts.items()}, reference=corner)


def learning(function: int, dim: int, steps: int, seed: int) -> Job:
    """Noisy curves that fall towards a BBOB function's value. The first parameter sets how fast, which misleads."""
    (f, _), rng = regret(function, dim, seed), np.random.default_rng(seed)

    def curve(p: Params) -> Iterator[float]:
        final, rate = f(vector(p)), 0.7 + 0.03 * p["x000"]
        for step in range(1, steps + 1):
            left = step**-rate - steps**-rate
            yield final + left * (0.5 + final) * (1 + 0.03 * rng.normal())

    return Job(box(dim, -5, 5), lambda p: None, 0.0, curve=curve, steps=steps)


def epochs(dataset: str, seed: int) -> Job:
    """A real network's validation loss after each of 27 epochs."""
    from sklearn.metrics import log_loss
    from sklearn.neural_network import MLPClassifier

    def curve(p: Params) -> Iterator[float]:
        train_x, test_x, train_y, test_y = models.split(dataset, seed)
        rest = {k: v for k, v in p.items() if k not in ("width", "depth")}
        model = MLPClassifier((p["width"],) * p["depth"], random_state=0, **rest)
        for _ in range(27):
            try:
                model.partial_fit(train_x, train_y, classes=np.unique(train_y))
                yield min(log_loss(test_y, model.predict_proba(test_x)), 100.0)
            except ValueError:
                yield 100.0

    return Job(models.mlp(dataset, seed).space, lambda p: None, curve=curve, steps=27)


def rounds(dataset: str, seed: int) -> Job:
    """Real boosting's validation loss after each of 81 rounds."""
    import lightgbm

    def curve(p: Params) -> Iterator[float]:
        train_x, test_x, train_y, test_y = models.split(dataset, seed)
        kind: Any = lightgbm.LGBMRegressor if dataset == "diabetes" else lightgbm.LGBMClassifier
        model = kind(n_estimators=81, subsample_freq=1, n_jobs=1, verbose=-1, random_state=0, **p)
        (losses,) = model.fit(train_x, train_y, eval_set=[(test_x, test_y)]).evals_result_["valid_0"].values()
        return iter(losses)

    space = {
        k: v for k, v in models.boosting(dataset, seed).space.items() if k not in ("n_estimators", "boosting_type")
    }
    return Job(space, lambda p: None, curve=curve, steps=81)


def noisy(function: int, dim: int, noise: float, seed: int, levels: int = 0) -> Job:
    """`noise` is a share of the median regret. With `levels`, the space is finite and points must be repeated."""
    f, best = regret(function, dim, seed)
    if not levels:
        return Job(box(dim, -5, 5), lambda p: {"y": f(vector(p))}, 0.0, noise=noise, is_picked=noise > 0)
    step = 10 / (levels - 1)
    start = best - step * np.round((best + 5) / step)
    space = {name: integer(0, levels - 1) for name in box(dim, 0, 1)}
    return Job(space, lambda p: {"y": f(start + step * vector(p))}, 0.0, noise=noise, is_picked=noise > 0)
