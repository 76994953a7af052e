"""Values reach the function as they were written, and a result says where it came from."""

import json
import pickle
import subprocess

import krige
import pytest

X = {"x": {"type": "float", "low": 0, "high": 1}}
SPEC = {"budget": 3, "objectives": {"y": "minimize"}, "params": X}


def test_a_choice_keeps_its_tuples_everywhere():
    values = [(1, 1), [1, 2], {"kernel": (3, 3)}, ((1,), [2]), None]
    study = krige.Study(SPEC | {"budget": 5, "params": {"c": {"type": "choice", "values": values}}}, store="memory")
    [asked] = study.ask()
    assert pickle.loads(pickle.dumps(asked)).params["c"] in values
    study.tell(asked, 9)
    best = study.optimize(lambda trial: values.index(trial.params["c"]), progress=False)
    assert sorted(values.index(trial.params["c"]) for trial in study.trials) == [0, 1, 2, 3, 4]
    assert best.params["c"] == values[int(best.metrics["y"])]


def test_a_refused_value_is_named_by_its_parameter():
    with pytest.raises(ValueError, match=r"params\.weights\.values: \{0: 1\}"):
        krige.Study(SPEC | {"params": {"weights": {"type": "choice", "values": [{0: 1}]}}}, store="memory")


def test_a_script_that_adds_results_may_run_again(tmp_path, caplog):
    pairs = [({"x": 0.1}, 1.0), ({"x": 0.1}, 1.0), ({"x": 0.2}, float("nan"))]
    counts = [krige.Study(SPEC, dir=tmp_path).add(pairs + [({"x": 0.1}, run)]) for run in (0.0, 0.0, 2.0)]
    study = krige.Study(SPEC, dir=tmp_path)
    assert counts == [4, 0, 1] and len(study.trials) == 5
    best = study.optimize(lambda trial: 5.0, trials=1, progress=False)
    assert best.imported and not study.trials[-1].imported and "was imported" in caplog.text
    assert study.queue(best.params) == 7


def test_a_finished_study_says_why_it_runs_nothing_and_a_busy_one_is_quiet(tmp_path, caplog):
    krige.Study(SPEC, dir=tmp_path).optimize(lambda trial: 1.0, progress=False)
    assert caplog.text == ""
    for again in (lambda study: study.optimize(lambda trial: 2.0, progress=False), lambda study: study.ask()):
        caplog.clear()
        again(krige.Study(SPEC, dir=tmp_path))
        assert "starts no more trials: the whole budget has been tried" in caplog.text


def test_a_curve_outlives_its_coordinator(tmp_path):
    def serve():
        server = subprocess.Popen(["krige", "serve", "--dir", tmp_path], stderr=subprocess.PIPE, text=True)
        assert "serving at" in server.stderr.readline()
        return server

    with serve() as first:
        study = krige.Study(SPEC | {"stopping": {}}, connect=tmp_path / "connection.json")
        [trial] = study.ask()
        trial.report(1, 3.0)
        first.kill()
    with serve() as second:
        try:
            trial.report(2, 2.0)
            export = subprocess.run(["krige", "export", "study", "--dir", tmp_path], capture_output=True, check=True)
        finally:
            second.terminate()
    assert [report["step"] for report in json.loads(export.stdout)["progress"]] == [1, 2]
