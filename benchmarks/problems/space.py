"""Search spaces, written as the `params` table of a krige study file."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

Params = dict[str, Any]
Space = dict[str, dict]


def real(low: float, high: float, log: bool = False) -> dict:
    return {"type": "float", "low": low, "high": high, "log": log}


def integer(low: int, high: int, log: bool = False) -> dict:
    return {"type": "int", "low": low, "high": high, "log": log}


def choice(*values: str) -> dict:
    return {"type": "choice", "values": list(values)}


def box(dim: int, low: float, high: float) -> Space:
    return {f"x{i:03}": real(low, high) for i in range(dim)}


def vector(params: Params) -> np.ndarray:
    return np.array([params[name] for name in sorted(params)], dtype=float)


def typed(space: Space, point: dict) -> Params:
    cast: dict[str, Callable] = {"float": float, "int": round, "choice": str}
    return {name: cast[p["type"]](point[name]) for name, p in space.items()}


def from_unit(space: Space, unit: Iterable[float]) -> Params:
    point: Params = {}
    for (name, p), u in zip(space.items(), unit):
        if p["type"] == "choice":
            point[name] = p["values"][min(int(u * len(p["values"])), len(p["values"]) - 1)]
            continue
        pad = 0.5 if p["type"] == "int" else 0.0
        low, high = p["low"] - pad, p["high"] + pad
        x = math.exp(math.log(low) + u * math.log(high / low)) if p["log"] else low + u * (high - low)
        point[name] = min(max(round(x) if pad else float(x), p["low"]), p["high"])
    return point


def to_unit(space: Space, point: Params) -> np.ndarray:
    """Each range's ends are 0 and 1, and a choice is in the middle of its share of that."""

    def unit(p: dict, value: Any) -> float:
        if p["type"] == "choice":
            return float((p["values"].index(value) + 0.5) / len(p["values"]))
        if p["log"]:
            return math.log(value / p["low"]) / math.log(p["high"] / p["low"])
        return float((value - p["low"]) / (p["high"] - p["low"]))

    return np.array([unit(p, point[name]) for name, p in space.items()])


def random_points(space: Space, count: int, seed: int = 0) -> list[Params]:
    return [from_unit(space, unit) for unit in np.random.default_rng(seed).random((count, len(space)))]
