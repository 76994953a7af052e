"""Small models that are really trained, on the data sets that come with scikit-learn."""

import math
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from benchmarks.problems.job import Problem
from benchmarks.problems.space import Params, Space, choice, integer, real


@cache
def split(dataset: str, seed: int) -> tuple:
    from sklearn import datasets, model_selection, preprocessing

    x, y = getattr(datasets, f"load_{dataset}")(return_X_y=True)
    x = preprocessing.scale(x)
    y = preprocessing.scale(y) if dataset == "diabetes" else y
    return tuple(model_selection.train_test_split(x[:700], y[:700], test_size=0.4, random_state=seed))


def tuning(space: Space, build: Callable, dataset: str, seed: int) -> Problem:
    """Validation loss of a scikit-learn model; training that diverges scores as a huge loss."""
    from sklearn import metrics
    from sklearn.utils._param_validation import InvalidParameterError

    def evaluate(p: Params) -> float:
        train_x, test_x, train_y, test_y = split(dataset, seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                model = build(p, dataset == "diabetes").fit(train_x, train_y)
                if dataset == "diabetes":
                    loss = metrics.mean_squared_error(test_y, model.predict(test_x))
                else:
                    loss = metrics.log_loss(test_y, model.predict_proba(test_x))
            except InvalidParameterError:
                raise
            except ValueError:
                loss = math.inf
        return min(float(loss), 1e6)

    return Problem(space, evaluate)


def mlp(dataset: str, seed: int) -> Problem:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    space = {
        "learning_rate_init": real(1e-5, 1, log=True),
        "alpha": real(1e-6, 10, log=True),
        "momentum": real(0, 0.99),
        "batch_size": integer(32, 256, log=True),
        "width": integer(4, 96, log=True),
        "depth": integer(1, 3),
        "activation": choice("relu", "tanh", "logistic"),
        "solver": choice("adam", "sgd"),
    }

    def build(p: Params, regression: bool) -> Any:
        rest = {k: v for k, v in p.items() if k not in ("width", "depth")}
        model = MLPRegressor if regression else MLPClassifier
        return model(hidden_layer_sizes=(p["width"],) * p["depth"], max_iter=12, random_state=0, **rest)

    return tuning(space, build, dataset, seed)


def boosting(dataset: str, seed: int) -> Problem:
    from lightgbm import LGBMClassifier, LGBMRegressor

    space = {
        "learning_rate": real(1e-3, 1, log=True),
        "n_estimators": integer(5, 80, log=True),
        "num_leaves": integer(2, 64, log=True),
        "min_child_samples": integer(1, 100, log=True),
        "subsample": real(0.2, 1),
        "colsample_bytree": real(0.1, 1),
        "reg_alpha": real(1e-4, 30, log=True),
        "reg_lambda": real(1e-4, 100, log=True),
        "max_bin": integer(4, 128, log=True),
        "boosting_type": choice("gbdt", "dart"),
    }

    def build(p: Params, regression: bool) -> Any:
        model = LGBMRegressor if regression else LGBMClassifier
        return model(subsample_freq=1, n_jobs=1, verbose=-1, random_state=0, **p)

    return tuning(space, build, dataset, seed)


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
