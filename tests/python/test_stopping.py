"""The rule `auto` on curves of each kind, and search that weighs cost."""

import math
import random
import re

import krige
import pytest

STEPS = 30
UNIT = {"type": "float", "low": 0, "high": 1}


def bowl(p):
    return (p["x"] - 0.8) ** 2 + (p["z"] - 0.25) ** 2


def falling(p, step):
    return bowl(p) + 1 / step - 1 / STEPS


def run(study, curve, trainings=25, steps=lambda p: range(1, STEPS + 1), workers=4):
    """Workers take turns, a step each. Returns the trials."""
    running = []
    for _ in range(trainings * STEPS):
        while len(running) < workers:
            (trial,) = study.ask(1)
            running.append((trial, list(steps(trial.params))))
        trial, (step, *left) = running.pop(0)
        if not left:
            study.tell(trial, curve(trial.params, step))
            continue
        trial.report(step, curve(trial.params, step))
        if not trial.should_stop():
            running.append((trial, left))
    return study.trials


def create(seed=1, **keys):
    spec = {"seed": seed, "objectives": {"y": "minimize"}, "params": {"x": UNIT, "z": UNIT}, "stopping": {}}
    return krige.Study(spec | keys, store="memory")


def stopped(trials):
    return [it for it in trials if it.state == "stopped"]


CURVES = {
    "plain": falling,
    "crossing": lambda p, step: bowl(p) + 2 * p["x"] * (1 - step / STEPS),
    "jumping": lambda p, step: falling(p, step) + (0.5 + 0.5 * p["x"]) * (step < 20),
    "diverging": lambda p, step: math.nan if p["z"] > 0.6 and step > 3 else falling(p, step),
    "noisy": lambda p, step: falling(p, step) + random.Random(step + p["x"]).gauss(0, 0.02) * (step < STEPS),
}


@pytest.mark.parametrize("kind", CURVES)
def test_it_stops_many_trials_and_still_finds_the_optimum(kind):
    study = create()
    trials = run(study, CURVES[kind])
    # Twenty-five random points come this near about one time in seven.
    assert bowl(study.best.params) < 0.002
    assert len(stopped(trials)) >= 10 and all(it.reason for it in stopped(trials))


@pytest.mark.parametrize(
    "steps", [lambda p: range(100, 3001, 100), lambda p: range(1, 15 + round(20 * p["z"]))], ids=["sparse", "uneven"]
)
def test_steps_may_be_far_apart_and_end_anywhere(steps):
    study = create()
    assert len(stopped(run(study, lambda p, step: bowl(p) + 1 / step / 30, steps=steps))) >= 10
    assert bowl(study.best.params) < 0.002


def test_a_reason_has_the_rule_the_step_and_a_forecast_against_the_best():
    forecast = r"`y` is forecast to end at about (\S+), likely from (\S+) to (\S+); the best is ([^,]+)"
    trials = [trial for seed in range(3) for trial in run(create(seed), falling)]
    found = [
        (re.match(rf"stopped by the rule `auto` at step \d+: {forecast}", it.reason), it) for it in stopped(trials)
    ]
    found = [(*map(float, match.groups()), it) for match, it in found if match]
    assert len(found) >= 10
    results = [pytest.approx(it.metrics["y"], rel=1e-3) for it in trials if it.state == "completed"]
    assert all(low <= end <= high and best in results for end, low, high, best, _ in found)
    assert sum(low <= bowl(it.params) <= high for _, low, high, _, it in found) > 0.7 * len(found)


def test_with_the_best_step_a_curve_that_overfits_counts_at_its_lowest():
    study = create(objectives={"y": {"goal": "minimize", "use": "best"}})
    run(study, lambda p, step: bowl(p) + abs(step - 12) / 10 * (1 + 3 * p["x"] * (step > 12)))
    assert study.best.metrics["y"] == bowl(study.best.params) < 0.002


def test_it_works_with_constraints_conditions_and_several_objectives():
    params = {
        "x": UNIT,
        "z": UNIT,
        "kind": {"type": "choice", "values": ["a", "b"]},
        "w": UNIT | {"when": {"kind": "b"}},
    }
    study = create(objectives={"y": "minimize", "size": "minimize"}, constraints=["load <= 0.7"], params=params)
    curve = lambda p, step: {"y": falling(p, step) + 0.2 * p.get("w", 1), "size": p["x"] + p["z"] / 10, "load": p["x"]}  # noqa: E731
    assert any("`size` is forecast" in it.reason for it in stopped(run(study, curve, trainings=40)))
    front = sorted(study.best, key=lambda it: it.params["x"])
    assert front[0].params["x"] < 0.1 and 0.6 < front[-1].params["x"] <= 0.7
    assert front[-1].metrics["y"] < 0.08


@pytest.mark.parametrize(
    "search", [{"strategy": "thompson"}, {"strategy": "random"}, {"kernel": "additive"}, {"repeats": True}], ids=str
)
def test_it_works_with_other_settings_of_search(search):
    study = create(search=search)
    assert len(stopped(run(study, falling, trainings=15))) >= 8
    assert bowl(study.best.params) < 0.05


def test_predictions_take_stopped_trials_at_their_forecasts():
    study = create()
    run(study, falling)
    corner = {"x": 0.2, "z": 0.8}
    # Such points are stopped early, at about 0.5 above their ends.
    assert study.predict(corner).mean == pytest.approx(bowl(corner), abs=0.2)


def test_cost_is_weighed_under_a_limit_and_not_under_a_budget():
    def mean_log_cost(**keys):
        logs = []
        for seed in range(4):
            study = create(seed, stopping=None, cost="seconds", **keys)
            for _ in range(25):
                (trial,) = study.ask(1)
                logs.append(7 * trial.params["z"])
                study.tell(trial, {"y": math.sin(9 * trial.params["x"]), "seconds": math.exp(logs[-1])})
        return sum(logs) / len(logs)

    assert mean_log_cost(compute_limit="1000h") < 2 < 2.8 < mean_log_cost(budget=25)


def test_the_last_trials_are_chosen_to_fit_what_is_left():
    for seed in range(4):
        study = create(seed, stopping=None, cost="seconds", compute_limit="1000s")
        while trials := study.ask(1):
            size = trials[0].params["x"]
            study.tell(trials[0], {"y": -size + bowl(trials[0].params), "seconds": 100**size})
        assert 900 < study.compute_spent < 1010 and study.compute_left < 100


def test_a_result_without_the_cost_metric_is_kept_and_pointed_out(caplog):
    study = create(cost="seconds", compute_limit="1h")
    study.tell(study.ask(1)[0], {"y": 1, "secs": 900})
    assert study.best.metrics["y"] == 1 and study.compute_spent < 60
    assert "gave no seconds as `seconds`" in caplog.text


@pytest.mark.parametrize("rule", ["auto", "asha", "median"])
def test_a_trial_that_holds_the_best_checkpoint_is_not_stopped(rule):
    study = create(objectives={"y": {"goal": "minimize", "use": "best"}}, stopping={"rule": rule, "min_step": 3})
    run(study, lambda p, step: 1 + falling(p, step), trainings=10, workers=1)
    (trial,) = study.ask(1)
    for step in range(1, STEPS):
        trial.report(step, 0.5 if step == 2 else 9)
        assert not trial.should_stop()
    study.tell(trial, 9)
    assert (study.best.id, study.best.metrics["y"]) == (trial.id, 0.5)
