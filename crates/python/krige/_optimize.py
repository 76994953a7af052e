"""`Study.optimize`: a worker in the background, and its progress and signals in the foreground."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tqdm.auto import tqdm

from krige import _native
from krige._processes import Processes
from krige._values import Choices

REFRESH_SECONDS = 0.2
LEAVING_SECONDS = 5


@contextmanager
def _leaving_on_sigterm() -> Iterator[None]:
    """Pre-emption then gives the running trials back, as Ctrl-C does."""
    is_ours = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if is_ours:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _show(bar: tqdm, study: _native.Study) -> None:
    summary = study.summary()
    counts, objectives = summary["counts"], study.objectives
    notes = {"failed": counts["failed"]} if counts["failed"] else {}
    if summary["best"]:
        is_lone = len(objectives) == 1
        notes |= {"best": summary["best"][0]["metrics"][objectives[0]]} if is_lone else {"front": summary["best_count"]}
    bar.set_postfix(notes, refresh=False)
    bar.update(_done(summary) - bar.n)


def _done(summary: dict[str, Any]) -> int:
    return sum(summary["counts"][state] for state in ("completed", "stopped", "failed"))


def optimize(
    study: _native.Study,
    choices: Choices,
    function: Callable[..., Any],
    jobs: int,
    trials: int | None,
    progress: bool | None,
) -> int:
    """Returns how many trials were started here."""
    processes = Processes(function, study, choices)
    summary = study.summary()
    done = _done(summary)
    total = min((end for end in (summary["budget"], trials and done + trials) if end), default=None)
    is_shown = (sys.stderr.isatty() or "ipykernel" in sys.modules) if progress is None else progress
    bar = tqdm(desc=study.name, total=total, initial=done, unit="trial", disable=not is_shown)
    with bar, _leaving_on_sigterm():
        working = study.work(processes.run, jobs, trials)
        try:
            while not working.join(REFRESH_SECONDS):
                if is_shown:
                    _show(bar, study)
            if is_shown:
                _show(bar, study)
        finally:
            working.interrupt()
            processes.interrupt()
            try:
                with suppress(_native.KrigeError):
                    working.join(LEAVING_SECONDS)
            finally:
                processes.close()
    return len(processes.started)
