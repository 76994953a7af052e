import json
import math
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import krige
import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
UNIT = {"type": "float", "low": 0, "high": 1}


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def spec(**more):
    return {"name": "s", "seed": 1, "objectives": {"loss": "minimize"}, "params": {"y": UNIT, "x": UNIT}} | more


def bowl(x, y):
    return (x - 0.2) ** 2 + (y - 0.7) ** 2


def optimise(study, batch=4):
    while trials := study.ask(batch):
        for trial in trials:
            study.tell(trial, bowl(**trial.params))
    return study


def command(*words):
    program = Path(sys.executable).with_name("krige")
    return subprocess.run([program, *words], check=True, capture_output=True, text=True, timeout=300).stdout


def test_a_study_in_memory_finds_the_optimum_repeatably_and_writes_nothing():
    first, second = (optimise(krige.Study(spec(budget=42), store="memory")) for _ in range(2))
    assert first.best.metrics["loss"] < 1e-3
    assert list(first.best.params) == ["y", "x"]
    assert [trial.id for trial in first.trials] == list(range(1, 43))
    assert first.trials == second.trials
    assert not list(Path().iterdir())


def test_results_are_numbers_or_dicts_and_nan_fails():
    study = krige.Study(spec(objectives={"score": "maximize"}), store="memory")
    assert study.best is None
    a, b, c = study.ask(3)
    study.tell(a, np.float32(0.5))
    study.tell(b.id, {"score": 2, "size": 7})
    study.tell(c, math.nan)
    assert [trial.state for trial in study.trials] == ["completed", "completed", "failed"]
    assert (a, c) == (study.trials[0], study.trials[2])
    assert study.best.metrics == {"score": 2, "size": 7}


def test_bad_input_names_its_cause_and_loses_nothing():
    with pytest.raises(ValueError, match="params.x.hihg: unknown key; did you mean `high`"):
        krige.Study(spec(params={"x": {"type": "float", "low": 0, "hihg": 1}}), store="memory")
    with pytest.raises(ValueError, match="values: inf is not a JSON value"):
        krige.Study(spec(params={"x": {"type": "choice", "values": [1, math.inf]}}), store="memory")
    study = krige.Study(spec(), store="memory")
    (trial,) = study.ask()
    with pytest.raises(ValueError, match="is `los` a typo"):
        study.tell(trial, {"los": 1})
    with pytest.raises(ValueError, match="not None"):
        study.tell(trial, None)
    with pytest.raises(ValueError, match="result 2: x = 5 is outside"):
        study.add([({"x": 0, "y": 0}, 1), ({"x": 5, "y": 0}, 1)])
    study.tell(trial, 1)
    with pytest.raises(ValueError, match="already has another result"):
        study.tell(trial, 2)
    assert len(study.trials) == 1


def test_added_results_inform_the_search_and_spend_no_budget():
    study = krige.Study(spec(budget=2), store="memory")
    study.add(({"x": x, "y": y}, bowl(x, y)) for x, y in np.random.default_rng(0).random((60, 2), np.float32))
    trials = study.ask(5)
    assert len(trials) == 2
    assert bowl(**trials[0].params) < 5e-3


def test_more_results_than_fit_one_message_go_in_and_come_out():
    names = [f"parameter_{i}" for i in range(50)]
    study = krige.Study(spec(params=dict.fromkeys(names, UNIT)), store="memory")
    rows = np.random.default_rng(0).random((5000, 50)).tolist()
    study.add((dict(zip(names, row)), row[0]) for row in rows)
    assert [list(trial.params.values()) for trial in study.trials] == rows


def test_choices_keep_their_types():
    values = [True, 1, "1", None, 1.5, [1, {"a": 2}]]
    study = krige.Study(spec(params={"c": {"type": "choice", "values": values}}, search={"strategy": "grid"}))
    assert repr([trial.params["c"] for trial in study.ask(9)]) == repr(values)


def test_five_failures_pause_until_resumed():
    study = krige.Study(spec(), store="memory")
    for trial in study.ask(5):
        study.tell(trial, math.inf)
    with pytest.raises(krige.KrigeError, match="paused.*loss is inf"):
        study.ask()
    study.resume()
    assert len(study.ask()) == 1


def test_the_command_and_python_share_a_study():
    Path("s.json").write_text(json.dumps(spec(budget=5)))
    study = krige.Study("s.json")
    study.tell(study.ask()[0], 9)
    command("work", "s", "--max-trials", "2", "--", "echo", "{x}")
    remote = krige.Study(Path("s.json"), connect=".krige/connection.json")
    remote.tell(remote.ask()[0], -1)
    del study, remote
    assert json.loads(command("best", "s", "--json"))["id"] == 4
    assert len(krige.Study("s.json").ask(9)) == 1


@pytest.mark.parametrize("store", ["memory", None])
def test_threads_share_a_study(store):
    study = krige.Study(spec(budget=60), store=store)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(optimise, [study] * 4))
    assert [trial.state for trial in study.trials] == ["completed"] * 60


def work_in_child(_):
    optimise(krige.Study(spec(budget=40)), batch=1)
    return len(optimise(krige.Study(spec(budget=12), store="memory")).trials)


def test_forked_children_open_their_own_studies():
    parent = krige.Study(spec(budget=40))
    parent.tell(parent.ask()[0], 1)
    with multiprocessing.get_context("fork").Pool(3) as children:
        assert children.map_async(work_in_child, range(3)).get(60) == [12] * 3
    assert [trial.state for trial in parent.trials] == ["completed"] * 40


def ask_in_child(_):
    return [trial.id for trial in krige.Study(spec()).ask(4)]


def test_forked_children_get_different_trials():
    parent = krige.Study(spec())
    parent.ask()
    with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as children:
        assert sorted(sum(children.map_async(ask_in_child, range(3), 1).get(60), [])) == list(range(2, 14))


def test_a_child_that_outlives_the_owner_does_not_hold_the_directory():
    fork_and_die = f"import krige, os, sys; s = krige.Study({spec()}); os.fork() or sys.stdin.read(); os._exit(0)"
    with subprocess.Popen([sys.executable, "-c", fork_and_die], stdin=subprocess.PIPE) as owner:
        owner.wait(60)
        assert json.loads(command("status", "s", "--json"))["state"] == "active"


def test_trials_that_a_dead_program_took_are_pointed_out_and_can_be_released():
    krige.Study(spec(budget=3)).ask(3)
    study = krige.Study(spec(budget=3))
    with pytest.warns(UserWarning, match="3 trials have no result"):
        assert study.ask() == []
    assert (study.release(2), study.release()) == ([2], [1, 3])
    assert len(study.ask(9)) == 3


def test_the_examples_work():
    command("run", EXAMPLES / "branin.toml", "-j", "4", "--", sys.executable, EXAMPLES / "branin.py", "{x}", "{y}")
    assert json.loads(command("best", "branin", "--json"))["metrics"]["loss"] < 0.45
    boosting = (sys.executable, EXAMPLES / "boosting.py", "{json}")
    command("run", EXAMPLES / "boosting.yaml", "-j", "2", "--max-trials", "4", "--", *boosting)
    assert json.loads(command("best", "boosting", "--json"))["metrics"]["accuracy"] > 0.9
    assert "'n': 7" in subprocess.check_output([sys.executable, EXAMPLES / "ask_tell.py"], text=True)
