"""Python values on their way into JSON, and choices on their way back."""

import copy
import json
import math
from collections.abc import Mapping
from os import PathLike
from typing import Any


def plain(value: Any, place: str) -> Any:
    """`value` in the types that JSON has, whatever NumPy or PyTorch made of it. An error names its `place`."""
    if (isinstance(value, float) and math.isfinite(value)) or isinstance(value, (int, str, PathLike)) or value is None:
        return value
    if (
        type(value) is dict
        and set(map(type, value)) == {str}
        and set(map(type, value.values())) <= {float, int, str, bool}
    ):
        # A shortcut for many points at once. A sum is finite only if all its parts are.
        if math.isfinite(sum([item for item in value.values() if type(item) is float])):
            return value
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {name: plain(item, f"{place}.{name}") for name, item in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [plain(item, place) for item in value]
    if isinstance(value, float) or not hasattr(value, "tolist"):
        raise ValueError(f"{place}: {value!r:.200} is not a JSON value; use finite numbers, text, lists and text keys")
    return plain(value.tolist(), place)


def _entry(table: Any, key: str) -> Any:
    """The keys of a spec may be in any letter case."""
    entries = table.items() if isinstance(table, Mapping) else ()
    return next((value for name, value in entries if name.lower() == key), None)


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


class Choices:
    """Gives a choice back as the user wrote it. A tuple is stored as a list, which scikit-learn would refuse."""

    def __init__(self, spec: Any) -> None:
        self._originals: dict[str, dict[str, Any]] = {}
        self.learn(spec)

    def learn(self, spec: Any) -> None:
        for name, param in (_entry(spec, "params") or {}).items():
            values = _entry(param, "values")
            for value in () if values is None else values:
                if isinstance(stored := plain(value, name), (list, dict)):
                    self._originals.setdefault(name, {})[_key(stored)] = copy.deepcopy(value)

    def restore(self, params: dict[str, Any]) -> dict[str, Any]:
        for name, originals in self._originals.items():
            if name in params:
                params[name] = copy.deepcopy(originals.get(_key(params[name]), params[name]))
        return params
