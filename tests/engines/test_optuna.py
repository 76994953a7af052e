import pickle

import krige
import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers as conformance


class TestConformance(
    conformance.BasicSamplerTestCase, conformance.RelativeSamplerTestCase, conformance.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return krige.optuna.KrigeSampler


def create(**options):
    return optuna.create_study(sampler=krige.optuna.KrigeSampler(seed=1), **options)


def branches(trial):
    if trial.suggest_categorical("kind", ["linear", None, "deep"]) != "deep":
        return -0.5 - trial.suggest_float("alpha", 1e-4, 1, log=True)
    layers = trial.suggest_int("layers", 1, 3)
    return -abs(layers - 2) - sum((trial.suggest_float(f"drop{i}", 0, 1) - 0.2) ** 2 for i in range(layers))


def test_conditions_are_found_and_searched_in_threads():
    study = create(direction="maximize")
    study.optimize(branches, n_trials=80, n_jobs=3)
    assert study.best_value > -1e-3


def test_running_trials_of_another_process_are_kept_clear_of(tmp_path):
    storage, space = f"sqlite:///{tmp_path}/db", {"x": optuna.distributions.FloatDistribution(0, 1)}
    one = create(storage=storage, study_name="s")
    one.optimize(lambda trial: np.sin(20 * trial.suggest_float("x", 0, 1)), n_trials=6)
    other = optuna.load_study(study_name="s", storage=storage, sampler=pickle.loads(pickle.dumps(one.sampler)))
    points = sorted(study.ask(space).params["x"] for study in [one, other] * 3)
    assert min(np.diff(points)) > 1e-3


def test_the_same_seed_gives_the_same_front_within_a_constraint():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("small", x - 0.6)
        return x - (y - 0.3) ** 2, x + (y - 0.3) ** 2

    studies = [create(directions=["maximize", "minimize"]) for _ in range(2)]
    for study in studies:
        study.optimize(objective, n_trials=50)
    assert [trial.params for trial in studies[0].trials] == [trial.params for trial in studies[1].trials]
    good = [it for it in studies[0].trials if it.params["x"] <= 0.6 and abs(it.params["y"] - 0.3) < 0.05]
    assert len(good) > 25


def test_pruned_failed_and_enqueued_trials_are_taken_in():
    def objective(trial):
        x, n = trial.suggest_float("x", -5, 5), trial.suggest_categorical("n", [64, 16, 32])
        if x < -2:
            raise MemoryError
        for step in range(9):
            trial.report((x - 3) ** 2 + abs(n - 32) + 1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return (x - 3) ** 2 + abs(n - 32) + 1 / 9

    study = create(pruner=optuna.pruners.HyperbandPruner())
    study.enqueue_trial({"x": -4})
    study.optimize(objective, n_trials=60, catch=MemoryError)
    assert study.best_value < 0.13 and len(study.get_trials(states=[optuna.trial.TrialState.FAIL])) < 8


@pytest.mark.parametrize("sampler", [krige.optuna.KrigeSampler, optuna.samplers.TPESampler])
def test_the_pruner_stops_most_trials_but_not_the_best(sampler):
    def objective(trial):
        x, z = trial.suggest_float("x", -5, 5), trial.suggest_float("z", -5, 5)
        for step in range(20):
            score = -((x - 3) ** 2) - z**2 - 10 / (step + 1) + 0.5
            trial.report(score, step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return score

    study = optuna.create_study(direction="maximize", sampler=sampler(seed=1), pruner=krige.optuna.KrigePruner())
    study.optimize(objective, n_trials=50)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    assert len(pruned) > 20 and all("`auto`" in it.user_attrs["stop_reason"] for it in pruned)
    assert study.best_value > max(-((it.params["x"] - 3) ** 2) - it.params["z"] ** 2 for it in pruned) - 0.01
    assert pickle.loads(pickle.dumps(study)).best_value == study.best_value
    with pytest.raises(ValueError, match="max_step"):
        krige.optuna.KrigePruner(max_steps=3)


def test_a_study_that_takes_a_deleted_ones_name_starts_afresh():
    sampler, storage = krige.optuna.KrigeSampler(seed=1), optuna.storages.InMemoryStorage()
    for optimum in [0.1, 0.9]:
        study = optuna.create_study(study_name="s", storage=storage, sampler=sampler)
        study.optimize(lambda trial, at=optimum: (trial.suggest_float("x", 0, 1) - at) ** 2, n_trials=15)
        assert study.best_value < 1e-3
        optuna.delete_study(study_name="s", storage=storage)


def test_a_warning_says_when_plainer_points_stand_in(monkeypatch):
    class Failing:
        def __init__(self, *arguments, real=krige._native.Searcher):
            self.real = real(*arguments)
            self.observe = self.real.observe

        def propose(self, count):
            return self.real.propose(count)[0], "the model panicked"

    monkeypatch.setattr(krige._native, "Searcher", Failing)
    with pytest.warns(RuntimeWarning, match="krige: the model panicked"):
        create().optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=3)
