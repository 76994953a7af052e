"""A study."""

import logging
import math
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from os import PathLike
from os.path import expanduser
from typing import TYPE_CHECKING, Any, Literal

from krige import _native
from krige._model import Forecast, Model
from krige._results import Reader
from krige._trial import Result, Trial
from krige._values import Choices, plain

if TYPE_CHECKING:
    import pandas

Path = str | PathLike[str]

_LOG = logging.getLogger("krige")

# A trial names its study rather than holding it, so that it can be pickled.
_STUDIES: "weakref.WeakValueDictionary[str, Study]" = weakref.WeakValueDictionary()
# A study may be the coordinator, so one whose link is out stays alive.
_WATCHED: "set[Study]" = set()


def _report(key: str, number: int, attempt: str, step: float, result: Result) -> bool:
    if (study := _STUDIES.get(key)) is None:
        raise _native.KrigeError("a trial can report only in the process whose Study asked for it")
    return study._native.report(number, attempt, step, study._metrics(result))


class Study:
    """Creates the study that `spec` describes, or takes it up again.

    `spec` is a study file's path, or a dict of the same shape. The study is kept where the `krige` command would
    keep it: with the coordinator that `connect` (a connection.json) or KRIGE_ADDRESS names, or else in `dir`.
    With `store="memory"` nothing touches the disk.

    Bad input raises ValueError, and anything else that krige cannot do raises KrigeError.
    """

    def __init__(
        self,
        spec: Mapping[str, Any] | Path,
        *,
        store: Literal["memory"] | None = None,
        dir: Path | None = None,
        connect: Path | None = None,
    ) -> None:
        if store not in (None, "memory"):
            raise ValueError(f'store is "memory" or None, not {store!r}; for a directory, use dir=')
        if store and (dir or connect):
            raise ValueError('store="memory" cannot be combined with dir= or connect=')
        dir, connect = (expanduser(path) if path else None for path in (dir, connect))
        self._native = _native.Study(plain(spec, "spec"), store == "memory", dir, connect)
        self._choices = Choices(spec)
        self._has_asked = False
        self._found_running = self._running() > 0
        self._key = uuid.uuid4().hex
        _STUDIES[self._key] = self
        weakref.finalize(self, self._native.close)

    @property
    def name(self) -> str:
        return self._native.name

    def ask(self, count: int = 1) -> list[Trial]:
        """Starts `count` trials; fewer, or none, only when the budget or the space is used up."""
        if count < 0:
            raise ValueError(f"cannot ask for {count} trials")
        trials = [self._trial(fields) for fields in self._native.ask(count)] if count else []
        if count and not trials and not self._has_asked:
            self._point_out_end()
        self._has_asked |= count > 0
        if count and not trials and self._found_running and (running := self._running()):
            advice = "If a program that has ended took them, study.release() queues them again."
            warnings.warn(f"nothing is left to ask, but {running} trials have no result. {advice}", stacklevel=2)
        return trials

    def tell(self, trial: Trial | int, result: Result, *, correct: bool = False) -> None:
        """Records a number, one for each objective, or a dict of metrics. nan or an infinity fails the trial.

        With `correct`, it replaces a result that was told before.
        """
        metrics = self._metrics(result)
        if isinstance(trial, Trial):
            trial.state = self._native.tell(trial.id, trial._attempt, metrics, correct)
            trial.metrics = {k: v for k, v in metrics.items() if math.isfinite(v) and trial.state == "completed"}
        else:
            self._native.tell(_id(trial), None, metrics, correct)

    def optimize(
        self,
        function: Callable[[Trial], Result | None],
        jobs: int = 1,
        *,
        trials: int | None = None,
        progress: bool | None = None,
    ) -> Trial | Any:
        """Runs `function(trial)` in `jobs` worker processes until the study ends, or for so many `trials`.

        An exception or a crash fails that trial alone. Ctrl-C gives the running trials back. There is a progress bar
        on a terminal and in a notebook. Returns `best`.
        """
        from krige._optimize import optimize

        if not callable(function):
            raise ValueError(f"optimize takes a function of a trial, not {function!r:.200}")
        if not 1 <= jobs <= 4096 or (trials is not None and trials < 0):
            raise ValueError(f"jobs must be from 1 to 4096, and trials at least 0; they are {jobs} and {trials}")
        if running := self._running():
            advice = "If `ask` took them and nobody will tell them, study.release() queues them again."
            _LOG.warning("the study ends only once %d running trials do. %s", running, advice)
        ran = optimize(self._native, self._choices, function, jobs, trials, progress)
        if ran < (1 if trials is None else trials):
            self._point_out_end()
        best = self.best
        if isinstance(best, Trial) and best.imported:
            _LOG.warning("the best result, trial %d, was imported; study.queue(best.params) runs it here", best.id)
        return best

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each trial by id: its state, parameters, metrics, reason, duration and origin. It needs pandas."""
        import pandas

        trials = self.trials
        frames = {
            "": pandas.DataFrame({"state": [it.state for it in trials], "reason": [it.reason for it in trials]}),
            "params.": pandas.DataFrame([it.params for it in trials]),
            "metrics.": pandas.DataFrame([it.metrics for it in trials]),
        }
        taken = {"id"}
        for group, frame in frames.items():
            frame.columns = [group + name if name in taken else name for name in frame.columns]
            taken.update(frame.columns)
        table = pandas.concat(frames.values(), axis=1).set_axis(pandas.Index([it.id for it in trials], name="id"))
        last = {"duration": [it.duration for it in trials], "origin": [it.origin for it in trials]}
        # A metric `duration` is the trial's own, but a parameter of either name is not.
        is_given = "duration" in frames["metrics."]
        last = {
            f"trial.{k}" if k in taken else k: cells for k, cells in last.items() if not (is_given and k == "duration")
        }
        return table[[*table.columns.drop("reason"), "reason"]].assign(**last)

    def release(self, *trials: Trial | int) -> list[int]:
        """Queues running trials again, and returns their ids. By default: all that any `ask` took and nobody told."""
        return self._native.release([_id(trial) for trial in trials])

    def retry(self, *trials: Trial | int) -> list[int]:
        """Queues failed trials again, by default all, and returns their ids. Search forgets that they failed."""
        return self._native.retry([_id(trial) for trial in trials])

    def queue(self, params: Mapping[str, Any]) -> int:
        """Has the next `ask` or free worker try a point of your own, within the budget. Returns its trial's id."""
        return self._native.queue(plain(params, "params"))

    def stop(self, trial: Trial | int) -> None:
        """Stops a running trial, or withdraws a queued one."""
        state = self._native.stop(_id(trial))
        if isinstance(trial, Trial):
            trial.state = state

    def add(self, results: Iterable[tuple[Mapping[str, Any], Result]]) -> int:
        """Adds earlier (params, result) pairs, which spend no budget, and returns how many were new to the study.

        If one is bad, none is added.
        """
        reader = Reader.of(self._native)
        return self._native.add((plain(params, "params"), reader.metrics(result)) for params, result in results)

    @property
    def best(self) -> Trial | Any:
        """The best completed, feasible trial, or None. With several objectives, the list `front`."""
        front = self.front
        return front if len(self._native.objectives) > 1 else next(iter(front), None)

    @property
    def compute_spent(self) -> float:
        """The seconds that the trials have cost, running ones too."""
        return float(self._native.summary()["compute_spent"])

    @property
    def compute_left(self) -> float | None:
        """The seconds that remain of the study's `compute_limit`, if it has one."""
        left: float | None = self._native.summary()["compute_left"]
        return left

    @property
    def front(self) -> list[Trial]:
        """The completed, feasible trials that no other beats, in order of the first objective."""
        return [self._trial(fields) for fields in self._native.best()]

    @property
    def trials(self) -> list[Trial]:
        """Every trial, in order of id."""
        trials: list[Trial] = []
        more = True
        while more:
            page, more = self._native.page(trials[-1].id if trials else 0)
            trials += [self._trial(fields) for fields in page]
        return trials

    def predict(self, points: Mapping[str, Any] | Iterable[Mapping[str, Any] | Trial], level: float = 0.95) -> Any:
        """A Forecast for a dict of parameters, or a list of them for many dicts, trials or a DataFrame's rows.

        With several objectives, each is a dict of Forecasts by name. An interval holds the value with chance `level`.
        """
        if isinstance(points, (Mapping, Trial)):
            return self.predict([points], level)[0]
        rows = points.to_dict("records") if hasattr(points, "to_dict") else points
        dicts = [plain(row.params if isinstance(row, Trial) else row, "params") for row in rows]
        if not all(isinstance(row, dict) for row in dicts):
            raise ValueError("each point is a dict of parameters, such as {'lr': 0.01}")
        forecasts = self._native.predict(dicts, level)
        return [_by_objective({name: Forecast(**it) for name, it in row.items()}) for row in forecasts]

    @property
    def model(self) -> Model | Any:
        """The Model behind `predict`; with several objectives, a dict of them by name."""
        return _by_objective(self._models())

    @property
    def importance(self) -> dict[str, Any]:
        """Each parameter's share of how much the objective varies, the largest first; with several, by objective."""
        return _by_objective({name: model.importance for name, model in self._models().items()})

    def dashboard(self, *, read_only: bool = False) -> str:
        """A link that logs a browser in to the live pages, for as long as the coordinator runs."""
        _WATCHED.add(self)
        return self._native.dashboard(read_only)

    def write_report(self, path: Path, *, logs: bool = False) -> None:
        """Writes the same pages as one HTML file that opens offline; with `logs`, also failed trials' last lines."""
        self._native.write_report(expanduser(path), logs)

    def import_file(self, path: Path, *, correct: bool = False, repeat: bool = False) -> int:
        """Takes in a table of results as `krige import` does, and returns how many were new."""
        return self._native.import_file(expanduser(path), correct, repeat)

    def update(self, spec: Mapping[str, Any] | Path, was: Mapping[str, Any] | None = None) -> None:
        """Changes the study and keeps its trials. `was` gives the value that they had for each new parameter."""
        self._native.update(plain(spec, "spec"), plain(was or {}, "was"))
        self._choices.learn(spec)

    def delete(self) -> None:
        """Removes the study and all its trials from the store, for good."""
        self._native.delete()

    def pause(self) -> None:
        """Starts no more trials until `resume`."""
        self._native.pause()

    def resume(self) -> None:
        """Goes on after `pause`, or after the study paused itself, as when its first five results all fail."""
        self._native.resume()

    def _models(self) -> dict[str, Model]:
        reports = self._native.models()
        for report in reports:
            report["importance"] = dict(sorted(report["importance"].items(), key=lambda pair: -pair[1]))
        return {report["objective"]: Model(**report) for report in reports}

    def _point_out_end(self) -> None:
        """For a call that did less than it was asked to, as when a notebook's cell is run again."""
        summary = self._native.summary()
        if summary["state"] == "finished":
            advice = "Raise that limit to go on, or give the study another `name` to start anew."
            _LOG.warning("study `%s` starts no more trials: %s. %s", self.name, summary["reason"], advice)

    def _running(self) -> int:
        return int(self._native.summary()["counts"]["running"])

    def _metrics(self, result: Result) -> dict[str, float]:
        return Reader.of(self._native).metrics(result)

    def _trial(self, fields: "_native._Fields") -> Trial:
        number, state, params, *_, attempt = fields
        self._choices.restore(params)
        is_running = state == "running" and attempt is not None
        return Trial(*fields, partial(_report, self._key, number, str(attempt)) if is_running else None)

    def __reduce__(self) -> Any:
        raise TypeError("a Study cannot be pickled; make another from the same spec in the other process")

    def __repr__(self) -> str:
        return f"<krige.Study {self.name!r}>"


def _by_objective(values: dict[str, Any]) -> Any:
    return values if len(values) > 1 else next(iter(values.values()))


def _id(trial: Trial | int) -> int:
    number = trial.id if isinstance(trial, Trial) else plain(trial, "trial")
    if not isinstance(number, int) or not 0 < number < 2**32:
        raise ValueError(f"expected one trial or its id, not {trial!r:.200}")
    return number
