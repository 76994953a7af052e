import krige
import pytest
import ray
from ray import tune

SPACE = {
    "opt": {"lr": tune.loguniform(1e-5, 1), "kind": tune.choice([("sgd", 0.9), ("adam", None)])},
    "layers": tune.randint(1, 5),
    "drop": tune.quniform(0, 0.9, 0.1),
    "epochs": 3,
}


@pytest.fixture(scope="module")
def cluster():
    ray.init(num_cpus=2, include_dashboard=False, object_store_memory=10**8, _node_ip_address="127.0.0.1")
    yield
    ray.shutdown()


def test_a_tuner_finds_the_optimum_on_a_local_cluster(cluster, tmp_path):
    def train(config):
        import math

        assert 1 <= config["layers"] <= 4 and config["drop"] == round(config["drop"], 1)
        miss = abs(math.log10(config["opt"]["lr"]) + 4) + abs(config["layers"] - 4) + abs(config["drop"] - 0.3)
        for epoch in range(config["epochs"]):
            tune.report({"score": epoch - miss - (config["opt"]["kind"][0] != "adam")})

    first = {"opt": {"lr": 0.5}, "layers": 2}
    search = krige.ray.KrigeSearch(seed=1, points_to_evaluate=[first])
    options = tune.TuneConfig(
        search_alg=search, metric="score", mode="max", num_samples=40, max_concurrent_trials=2, reuse_actors=True
    )
    run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    results = tune.Tuner(train, param_space=SPACE, tune_config=options, run_config=run).fit()
    assert len(results) == 40 and not results.errors
    assert (results[0].config["opt"]["lr"], results[0].config["layers"]) == (0.5, 2)
    # A random point scores this about once in 1,000.
    assert results.get_best_result().metrics["score"] > 1.85


def test_the_scheduler_stops_hopeless_trials(cluster, tmp_path):
    def train(config):
        for epoch in range(1, 13):
            tune.report({"loss": (config["x"] - 3) ** 2 + 1 / epoch})

    options = tune.TuneConfig(
        search_alg=krige.ray.KrigeSearch(seed=1),
        scheduler=krige.ray.KrigeScheduler(),
        metric="loss",
        mode="min",
        num_samples=20,
        max_concurrent_trials=2,
        reuse_actors=True,
    )
    run = tune.RunConfig(storage_path=str(tmp_path), verbose=0)
    results = tune.Tuner(train, param_space={"x": tune.uniform(-5, 5)}, tune_config=options, run_config=run).fit()
    assert not results.errors and sum(it.metrics["training_iteration"] < 7 for it in results) >= 5
    best = results.get_best_result()
    assert best.metrics["training_iteration"] == 12 and abs(best.config["x"] - 3) < 0.2


def test_a_restored_searcher_knows_its_trials_and_ends_with_its_space(tmp_path):
    space = {"n": tune.qrandint(2, 12, 2)}
    search, restored = (krige.ray.KrigeSearch(space, ["a", "b"], ["min", "max"]) for _ in range(2))
    taken = [search.suggest(name)["n"] for name in "xyz"]
    search.on_trial_complete("x", {"a": 1, "b": 2})
    search.save(tmp_path / "state")
    restored.restore(tmp_path / "state")
    restored.on_trial_complete("y", error=True)
    assert sorted(taken + [restored.suggest(name)["n"] for name in "uvw"]) == [2, 4, 6, 8, 10, 12]
    assert restored.suggest("last") == tune.search.Searcher.FINISHED


@pytest.mark.parametrize(
    "domain",
    [tune.randn(), tune.sample_from(lambda _: 1), tune.grid_search([1, 2]), tune.choice([{"c": tune.uniform(0, 1)}])],
)
def test_what_cannot_be_searched_is_refused_by_name(domain):
    with pytest.raises(ValueError, match="`a/b`"):
        krige.ray.KrigeSearch({"a": {"b": domain}})


def test_ranges_in_lists_keep_their_constants_and_a_paused_trial_its_result():
    space = {"layers": [tune.randint(1, 9), 7], "x": tune.choice([{"a": 1}, {"a": 2}])}
    search = krige.ray.KrigeSearch(space, "y", "min", points_to_evaluate=[{"layers": [3], "x": {"a": 2}}])
    assert search.suggest("t") == {"layers": [3, 7], "x": {"a": 2}}
    search.on_trial_result("t", {"y": 0.5})
    search.on_trial_complete("t")
    assert search._proposer.observations[0].losses == [0.5]
