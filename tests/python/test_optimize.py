import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

import krige
import pytest

SPEC = {"seed": 1, "objectives": {"y": "minimize"}, "params": {"x": {"type": "float", "low": 0, "high": 1}}}


def study(**rest):
    return krige.Study(SPEC | rest, store="memory")


def test_a_closure_runs_in_other_processes_that_are_kept(capsys):
    centre, s = 0.3, study(budget=40)
    best = s.optimize(lambda t: {"y": (t.params["x"] - centre) ** 2, "pid": os.getpid()}, jobs=3, progress=True)
    table = s.to_dataframe()
    assert best.metrics["y"] < 1e-4 and list(table.columns) == [
        "state",
        "x",
        "pid",
        "y",
        "reason",
        "duration",
        "origin",
    ]
    assert list(table.index) == list(range(1, 41)) and table.y.min() == best.metrics["y"]
    assert table.pid.nunique() == 3 and os.getpid() not in set(table.pid)
    assert "40/40" in capsys.readouterr().err


def test_each_way_to_fail_costs_one_trial_and_says_why():
    def function(trial):
        faults = {3: lambda: 1 / 0, 5: lambda: ctypes.string_at(0), 7: lambda: time.sleep(60), 9: lambda: None}
        faults |= {11: lambda: float("nan"), 13: lambda: sys.exit(3), 15: lambda: {"loss": 1}}
        return faults.get(trial.id, lambda: 1.0)()

    s = study(budget=16, timeout="1s")
    s.optimize(function)
    reasons = {trial.id: trial.reason for trial in s.trials if trial.state != "completed"}
    causes = ["ZeroDivisionError", "SIGSEGV", "timed out", "not None", "y is NaN", "SystemExit: 3", "`y`"]
    assert list(reasons) == list(range(3, 16, 2))
    assert all(cause in reason for cause, reason in zip(causes, reasons.values())), reasons


def test_a_broken_function_shows_its_traceback_and_costs_no_budget():
    s = study(budget=12)
    with pytest.raises(krige.KrigeError, match=r"(?s)Traceback.*KeyError: 'lr'"):
        s.optimize(lambda trial: trial.params["lr"], jobs=2)
    with pytest.raises(ValueError, match="cannot be sent"):
        s.optimize(lambda trial, lock=threading.Lock(): 1)  # noqa: B008
    s.optimize(lambda trial: trial.params["x"], trials=7)
    assert sum(trial.state == "completed" for trial in s.trials) == 7
    s.optimize(lambda trial: trial.params["x"], jobs=2)
    assert [trial.state for trial in s.trials] == ["completed"] * 12


def test_reports_stop_hopeless_trials():
    def function(trial):
        for step in range(1, 10):
            trial.report(step, trial.params["x"] + 1 / step)
            if trial.should_stop():
                return None
        return trial.params["x"] + 1 / 9

    s = study(budget=30, stopping={"rule": "asha"}, search={"strategy": "random"})
    s.optimize(function, jobs=2)
    states = [trial.state for trial in s.trials]
    assert set(states) == {"completed", "stopped"} and states.count("stopped") > 10


def test_heartbeats_hold_a_trial_that_keeps_the_gil_for_longer_than_the_lease(tmp_path):
    s = krige.Study(SPEC | {"budget": 2, "lease": "500ms"}, dir=tmp_path)
    runs = tmp_path / "runs"

    def function(trial):
        with runs.open("a") as file:
            file.write("ran ")
        return ctypes.PyDLL(None).sleep(2)

    s.optimize(function, jobs=3)
    assert runs.read_text() == "ran ran "


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_script_and_its_processes_at_once(tmp_path, number):
    spec = SPEC | {"budget": 4, "lease": "1s"}
    script = f"""
import krige, os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def function(trial):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
krige.Study({spec!r}).optimize(function, jobs=2)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() != process.stdout.readline()
        process.send_signal(number)
        # The pipe closes only once the children have gone too.
        process.communicate(timeout=3)
    s = krige.Study(spec, dir=tmp_path / ".krige")
    assert {trial.state for trial in s.trials} == {"running" if number == signal.SIGKILL else "queued"}
    s.optimize(lambda trial: 1, jobs=2)
    assert [trial.state for trial in s.trials] == ["completed"] * 4


def test_a_notebook_optimises_a_function_of_its_own_with_a_bar(tmp_path):
    import nbclient
    import nbformat

    cells = [
        f"import krige\nstudy = krige.Study({SPEC | {'budget': 20}!r})",
        "class Target:\n    x = 0.7\ndef loss(trial):\n    return abs(trial.params['x'] - Target.x)",
        "print(round(study.optimize(loss, jobs=2).params['x'], 1))",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, timeout=60, resources={"metadata": {"path": tmp_path}}).execute()
    shown = str(notebook.cells[-1].outputs)
    assert "0.7" in shown and "20/20" in shown


def test_a_forked_child_optimises_while_its_parent_has_searched_already():
    study(budget=10).optimize(lambda trial: trial.params["x"])
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(study(budget=10).optimize(lambda trial: trial.params["x"], jobs=2).metrics["y"] > 0.1)
    assert os.waitpid(child, 0)[1] == 0
