"""Drives a study from Python, eight points at a time."""

import krige

spec = {
    "budget": 64,
    "objectives": {"loss": "minimize"},
    "params": {"x": {"type": "float", "low": -5, "high": 5}, "n": {"type": "int", "low": 1, "high": 20}},
}
study = krige.Study(spec, store="memory")
while trials := study.ask(8):
    for trial in trials:
        study.tell(trial, (trial.params["x"] - 2) ** 2 + abs(trial.params["n"] - 7))
print(study.best)
