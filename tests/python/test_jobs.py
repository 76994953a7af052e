import json
import math
import pickle
import random
import re
import shutil
import subprocess
from pathlib import Path

import krige
import pytest

X = {"x": {"type": "float", "low": 0, "high": 1}}


def study(**rest):
    return krige.Study({"seed": 1, "objectives": {"y": "minimize"}, "params": X} | rest, store="memory")


def test_every_feature_works_in_one_study():
    s = study(
        budget=90,
        objectives={"loss": "minimize", "size": "minimize"},
        params=X
        | {
            "kind": {"type": "choice", "values": ["a", "b"]},
            "n": {"type": "int", "low": 1, "high": 9, "when": {"kind": "b"}},
        },
        constraints=["x + n <= 8", "cost <= 0.9"],
        start=[{"x": x, "kind": "b", "n": 2} for x in (0.3, 0.4, 0.5)] + [{"x": 0.6, "kind": "a"}],
        search={"repeats": True},
        stopping={"rule": "asha"},
    )
    while trials := s.ask(3):
        for trial in trials:
            x, n = trial.params["x"], trial.params.get("n", 0)
            assert x + n <= 8 and ("n" in trial.params) == (trial.params["kind"] == "b")
            metrics = {"loss": 1 - x + abs(n - 4), "size": x, "cost": x}
            for step in range(1, 10):
                trial.report(step, metrics | {"loss": metrics["loss"] + 1 / step - 1 / 9})
                if trial.should_stop():
                    break
            else:
                s.tell(trial, math.nan if x < 0.05 else metrics)
    assert {"completed", "stopped"} <= {trial.state for trial in s.trials}
    # Search must find n = 4 by itself. One that learns nothing tries it once in fourteen trials.
    assert sum(trial.params.get("n") == 4 for trial in s.trials) > 30
    assert s.best == s.front and sum(trial.params.get("n") == 4 for trial in s.front) > 8
    for trial in s.front:
        assert trial.state == "completed" and trial.params["x"] <= 0.9
        assert trial.estimate["size"][0] == pytest.approx(trial.params["x"], abs=0.1)


def test_several_objectives_take_a_tuple_and_a_result_can_be_corrected():
    s = study(objectives={"a": "minimize", "b": "maximize"})
    one, two, three = s.ask(3)
    with pytest.raises(ValueError, match="a number for each objective"):
        s.tell(one, 1.0)
    s.tell(one, (1, 1))
    s.tell(two, [2, 2])
    s.tell(three, math.nan)
    assert [trial.id for trial in s.best] == [1, 2]
    s.tell(two, {"b": 0}, correct=True)
    assert [trial.id for trial in s.best] == [1] and s.trials[1].metrics == {"a": 2, "b": 0}
    assert pickle.loads(pickle.dumps(one)) == one


def test_a_study_is_updated_imported_into_paused_and_deleted(tmp_path):
    s = study()
    s.tell(s.ask()[0], 1.0)
    spec = {"objectives": {"y": "minimize"}, "params": X | {"n": {"type": "int", "low": 1, "high": 3}}}
    with pytest.raises(ValueError, match="no value for `n`"):
        s.update(spec)
    s.update(spec, was={"n": 2})
    (tmp_path / "old.csv").write_text("x;n;y\n0,25;3;0,5\n")
    assert [s.import_file(tmp_path / "old.csv") for _ in range(2)] == [1, 0]
    assert [trial.params for trial in s.trials] == [{"x": 0.5, "n": 2}, {"x": 0.25, "n": 3}]
    s.pause()
    with pytest.raises(krige.KrigeError, match="paused"):
        s.ask()
    s.resume()
    assert set(s.ask()[0].params) == {"x", "n"}
    s.delete()
    with pytest.raises(ValueError, match="deleted"):
        s.ask()


def test_the_recipes_run_as_written(tmp_path):
    top = Path(__file__).parents[2]
    shutil.copytree(top / "examples/recipes", tmp_path, dirs_exist_ok=True)
    script = "".join(re.findall(r"```sh\n(.*?)```", (top / "docs/recipes.md").read_text(), re.DOTALL))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    studies = subprocess.run(["krige", "list", "--json"], cwd=tmp_path, check=True, capture_output=True).stdout
    counts = {study["name"]: study["counts"] for study in map(json.loads, studies.splitlines())}
    assert counts["conditions"]["completed"] == 40 and counts["stopping"]["stopped"] > 0
    assert counts["flags"]["completed"] == 16
    assert counts["pareto"]["added"] > 20 and counts["constraints"]["failed"] == 0


@pytest.mark.parametrize("noise", [0, 0.2])
def test_without_repeats_the_best_observed_has_an_estimate_only_under_noise(noise):
    params = {name: {"type": "float", "low": -1, "high": 1} for name in "xy"}
    study = krige.Study({"seed": 1, "objectives": {"score": "maximize"}, "params": params}, store="memory")
    rng = random.Random(1)
    for _ in range(100):
        (trial,) = study.ask()
        study.tell(trial, rng.gauss(5 - trial.params["x"] ** 2 - trial.params["y"] ** 2, noise))
        assert study.best.metrics["score"] == max(it.metrics["score"] for it in study.trials)
    best = study.best
    truth = 5 - best.params["x"] ** 2 - best.params["y"] ** 2
    estimates = [mean for mean, _ in best.estimate.values()]
    assert estimates == ([pytest.approx(truth, abs=0.1)] if noise else [])
