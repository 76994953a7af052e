"""Made-up studies of any size, as backups, for timing."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

WORKERS = 32
KINDS: list[dict[str, Any]] = [
    {"type": "float", "low": 1e-4, "high": 1.0, "log": True},
    {"type": "float", "low": -3.0, "high": 3.0},
    {"type": "int", "low": 1, "high": 64},
    {"type": "choice", "values": ["red", "green", "blue"]},
    {"type": "float", "low": 0.0, "high": 1.0},
]


def spec(params: int, name: str = "s") -> dict[str, Any]:
    space = {f"param_{index}": KINDS[index % len(KINDS)] for index in range(params)}
    return {"name": name, "objectives": {"loss": "minimize"}, "params": space}


def values(domain: dict[str, Any], units: np.ndarray) -> list[Any]:
    if domain["type"] == "choice":
        return [domain["values"][level] for level in (units * len(domain["values"])).astype(int)]
    low, high = domain["low"], domain["high"]
    numbers = low * (high / low) ** units if domain.get("log") else low + (high - low) * units
    return list((numbers.round().astype(int) if domain["type"] == "int" else numbers).tolist())


def results(trials: int, params: int) -> tuple[list[list[Any]], list[float]]:
    """A column of values for each parameter, and the losses. The points close in on the optimum, as a search's do."""
    rng = np.random.default_rng(trials + params)
    optimum, reach = rng.uniform(0.2, 0.8, params), np.linspace(1, 0.3, trials)[:, None]
    units = optimum + reach * (rng.random((trials, params)) - optimum)
    losses = ((units - optimum) ** 2 + 0.02 * np.sin(9 * units) ** 2) @ (1 / np.arange(1, params + 1))
    return [values(domain, units[:, i]) for i, domain in enumerate(spec(params)["params"].values())], losses.tolist()


def write_backup(path: Path, trials: int, params: int) -> None:
    """One trial in fifty has failed."""
    study, began = spec(params), int(1000 * time.time()) - 60_000 * (trials // WORKERS + 1)
    head = {"krige_backup": 1, "uid": "made", "seed": 1, "created_at": began, "pause": None, "exhausted": False}
    columns, losses = results(trials, params)
    with path.open("w") as file:
        print(json.dumps(head | {"trials": trials, "spec": study}), file=file)
        for index, (*row, loss) in enumerate(zip(*columns, losses)):
            start, has_failed = began + 60_000 * (index // WORKERS), index % 50 == 49
            metrics = {} if has_failed else {"loss": loss}
            failure = {"kind": "failed", "reason": "out of memory", "log_tail": "Killed\n"}
            attempt = {
                "id": f"{index:016x}",
                "worker": f"node{index % WORKERS // 4}:1",
                "request_id": f"{index:032x}",
                "leased": True,
                "started_at": start,
                "ended_at": start + 50_000 + index * 7919 % 10_000,
                "lapsed": False,
                "outcome": failure if has_failed else {"kind": "completed", "metrics": metrics},
            }
            trial: dict[str, Any] = {
                "id": index + 1,
                "state": "failed" if has_failed else "completed",
                "origin": "ei",
                "progress": [],
            }
            content = {"params": dict(zip(study["params"], row)), "metrics": metrics, "attempts": [attempt]}
            print(json.dumps(trial | content), file=file)
