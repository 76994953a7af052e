"""Problems for tuning the search. None is among those that quality.py checks with."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from problems import Params, Problem, bbob, bbob_mixed, boosting, choice, integer, mlp, real, table, tuning

Maker = Callable[[int], Problem]

FIRST_INSTANCE = 100  # quality.py's seeds are the first few BBOB instances


def shifted(make: Maker) -> Maker:
    return lambda seed: make(FIRST_INSTANCE + seed)


def near_walls(function: int, dim: int, seed: int) -> Problem:
    """Each bound is moved so that the optimum lies on it or within a tenth of it."""
    import cocoex

    best = cocoex.BareProblem("bbob", function, dim, seed + 1).best_parameter()
    problem, rng = bbob(function, dim, seed), np.random.default_rng(seed)
    names = np.array(list(problem.space))[np.random.default_rng(seed).permutation(dim)]
    space = {}
    for name, x in zip(names, best):
        gap = max(rng.uniform(-0.2, 0.6), 0.0)
        space[str(name)] = real(x - gap, x - gap + 6) if x < 0 else real(x + gap - 6, x + gap)
    return replace(problem, space=space)


def noisy(make: Maker, share: float, seed: int) -> Problem:
    """Noise of `share` times the regret that a random point beats one time in ten."""
    from optimisers import from_unit

    problem = make(seed)
    units = np.random.default_rng(0).random((200, len(problem.space)))
    values = [problem.evaluate(from_unit(problem.space, unit)) for unit in units]
    return replace(problem, noise=share * (float(np.quantile(values, 0.1)) - (problem.optimum or 0.0)))


def switches(count: int, levels: int, seed: int) -> Problem:
    """Choices alone, like compiler flags: a few matter much, and neighbours in a ring interact."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1, count)
    pairs = weights[:, None, None] * (
        rng.normal(size=(count, levels, 1)) + 0.5 * rng.normal(size=(count, levels, levels))
    )
    cheapest = pairs[0]
    for link in pairs[1:]:
        cheapest = (cheapest[:, :, None] + link[None]).min(axis=1)

    def evaluate(p: Params) -> float:
        picks = np.array([int(value) for _, value in sorted(p.items())])
        return float(pairs[np.arange(count), picks, np.roll(picks, -1)].sum())

    space = {f"c{i:03}": choice(*map(str, range(levels))) for i in range(count)}
    return Problem(space, evaluate, float(cheapest.diagonal().min()))


def forest(dataset: str, seed: int) -> Problem:
    from lightgbm import LGBMClassifier, LGBMRegressor

    space = {
        "max_depth": integer(1, 12),
        "min_child_samples": integer(1, 60, log=True),
        "subsample": real(0.1, 0.99),
        "feature_fraction_bynode": real(0.05, 1),
        "min_split_gain": real(1e-4, 10, log=True),
        "path_smooth": real(1e-2, 100, log=True),
        "extra_trees": choice("false", "true"),
    }

    def build(p: Params, regression: bool) -> Any:
        model = LGBMRegressor if regression else LGBMClassifier
        return model(boosting_type="rf", n_estimators=20, subsample_freq=1, n_jobs=1, verbose=-1, random_state=0, **p)

    return tuning(space, build, dataset, seed)


def kernel_machine(dataset: str, seed: int) -> Problem:
    """Nyström features and a linear model trained by SGD."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import SGDClassifier, SGDRegressor
    from sklearn.pipeline import make_pipeline

    space = {
        "gamma": real(1e-5, 10, log=True),
        "components": integer(4, 100, log=True),
        "kernel": choice("rbf", "laplacian", "sigmoid"),
        "alpha": real(1e-7, 1, log=True),
        "l1_ratio": real(0, 1),
        "eta0": real(1e-4, 100, log=True),
        "learning_rate": choice("constant", "invscaling"),
    }

    def build(p: Params, regression: bool) -> Any:
        features = Nystroem(p["kernel"], gamma=p["gamma"], n_components=p["components"], random_state=0)
        model = SGDRegressor if regression else partial(SGDClassifier, loss="log_loss")
        rest = {k: p[k] for k in ("alpha", "l1_ratio", "eta0", "learning_rate")}
        return make_pipeline(features, model(penalty="elasticnet", max_iter=10, random_state=0, **rest))

    return tuning(space, build, dataset, seed)


def svr(seed: int) -> Problem:
    from sklearn.svm import SVR

    space = {"C": real(1e-3, 1e3, log=True), "gamma": real(1e-6, 10, log=True), "epsilon": real(1e-3, 2, log=True)}
    return tuning(space, lambda p, _: SVR(max_iter=3000, **p), "diabetes", seed)


def synthetic(dims: tuple[int, ...]) -> dict[str, Maker]:
    """All 24 BBOB functions, each in two of `dims`, and some again with walls, noise, choices and idle parameters."""

    def dim(turn: int) -> int:
        return dims[turn % len(dims)]

    makers: dict[str, Maker] = {}
    for f in range(1, 25):
        makers |= {f"bbob/f{f}-{d}": partial(bbob, f, d) for d in (dim(f), dim(f + 2))}
    for turn, f in enumerate((1, 2, 7, 10, 13, 17, 18, 21)):
        d = dim(turn)
        makers[f"walls/f{f}-{d}"] = partial(near_walls, f, d)
        makers[f"noisy/f{f}-{dim(turn % 3)}"] = partial(noisy, partial(bbob, f, dim(turn % 3)), 0.1)
    for turn, f in enumerate((2, 3, 7, 8, 14, 15, 18, 21)):
        makers[f"mixed/f{f}-{dim(turn + 1) + 1}"] = partial(bbob_mixed, f, dim(turn + 1) + 1)
    for f in (1, 8, 14, 17):
        makers[f"idle/f{f}-{dim(1)}"] = partial(bbob, f, dim(1), idle=5 * dim(1))
    for d in sorted(set(dims)):
        makers[f"choices/{3 * d}x2"] = partial(switches, 3 * d, 2)
        makers[f"choices/{d + 2}x5"] = partial(switches, d + 2, 5)
    makers.pop("choices/9x2", None)  # 96 trials would cover a fifth of it
    return {name: shifted(make) for name, make in makers.items()}


TABLES = {
    "HPOLib": ("naval_propulsion", "parkinsons_telemonitoring", "slice_localization"),
    "HPOBench": ("australian", "blood_transfusion", "car", "credit_g", "kc1", "phoneme", "segment", "vehicle"),
    "NASBench201": ("cifar10", "imagenet"),
}
TABULAR: dict[str, Maker] = {
    f"table/{name}": partial(table, family, name) for family, names in TABLES.items() for name in names
}
MODELS: dict[str, Maker] = {
    "model/mlp-wine": shifted(partial(mlp, "wine")),
    "model/mlp-diabetes": shifted(partial(mlp, "diabetes")),
    "model/boosting-wine": shifted(partial(boosting, "wine")),
    "model/forest-cancer": shifted(partial(forest, "breast_cancer")),
    "model/forest-diabetes": shifted(partial(forest, "diabetes")),
    "model/nystroem-cancer": shifted(partial(kernel_machine, "breast_cancer")),
    "model/nystroem-diabetes": shifted(partial(kernel_machine, "diabetes")),
    "model/svr-diabetes": shifted(svr),
}
