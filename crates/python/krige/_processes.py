"""The worker processes of `Study.optimize`, as their parent sees them."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

import cloudpickle

from krige import _native
from krige._results import Reader
from krige._values import Choices

Outcome = dict[str, Any]

RELEASED = {"kind": "released"}
POLL_SECONDS = 0.1
GRACE_SECONDS = 10
"""How long a trial whose result is no longer wanted has to return by itself."""
SETTLING_SECONDS = 2
"""A scheduler may signal a child before its parent, and pre-emption is not a failure."""
PREEMPTING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}


class Child:
    """A fresh interpreter rather than a fork, which CUDA and OpenMP do not survive. It runs no script again."""

    def __init__(self) -> None:
        self.channel, theirs = Pipe()
        lifeline, held = os.pipe()
        self._held = os.fdopen(held, "wb")
        passed = theirs.fileno(), lifeline
        package = os.path.dirname(os.path.dirname(__file__))
        script = f"import sys; sys.path[0] = {package!r}; from krige._child import main; main{passed}"
        self.process = subprocess.Popen(
            [sys.executable, "-u", "-c", script], pass_fds=passed, stdin=subprocess.DEVNULL, start_new_session=True
        )
        theirs.close()
        os.close(lifeline)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._held.close()


class Processes:
    def __init__(self, function: Callable[..., Any], study: _native.Study, choices: Choices) -> None:
        try:
            self._function = cloudpickle.dumps(function)
        except Exception as error:
            advice = "Make what it cannot carry inside the function, and leave the Study out of it."
            raise ValueError(f"the function cannot be sent to a worker process: {error}. {advice}") from error
        self._study = study
        self._choices = choices
        self.started: set[str] = set()
        self._children: dict[int, Child] = {}
        self._idle: set[int] = set()
        self._closed = threading.Event()

    def run(self, job: _native.Job) -> Outcome:
        """Called on a thread of its own for each slot."""
        self.started.add(job.attempt)
        self._idle.discard(job.slot)
        outcome = self._attempt(job)
        if self._closed.is_set() and outcome["kind"] != "completed":
            self._dismiss(job.slot)
            return RELEASED
        self._idle.add(job.slot)
        return outcome

    def _attempt(self, job: _native.Job) -> Outcome:
        try:
            child = self._child(job.slot)
            child.channel.send((job.id, self._choices.restore(job.params), Reader.of(self._study)))
            return self._follow(child, job)
        except (EOFError, OSError):
            code = self._dismiss(job.slot)
            if -code in PREEMPTING:
                self._closed.wait(SETTLING_SECONDS)
            cause = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
            return {"kind": "failed", "reason": f"its process {cause}", "log_tail": ""}

    def _child(self, slot: int) -> Child:
        if slot in self._children and self._children[slot].process.poll() is not None:
            self._dismiss(slot)
        if slot not in self._children:
            try:
                child = self._children[slot] = Child()
            except OSError as error:
                raise _native.KrigeError(f"a worker process cannot start: {error}") from error
            child.channel.send((sys.path, sys.argv, self._function))
            while not child.channel.poll(POLL_SECONDS):
                if self._closed.is_set():
                    raise EOFError
            if reason := child.channel.recv().get("reason"):
                raise _native.KrigeError(f"a worker process cannot load the function:\n{reason}")
        return self._children[slot]

    def _follow(self, child: Child, job: _native.Job) -> Outcome:
        began = wanted_at = time.monotonic()
        while True:
            if child.channel.poll(POLL_SECONDS):
                message: Outcome = child.channel.recv()
                if message["kind"] != "report":
                    return message | {"seconds": time.monotonic() - began}
                child.channel.send(self._study.report(job.id, job.attempt, message["step"], message["metrics"]))
            elif child.process.poll() is not None:
                # A process that it forked holds the channel open.
                raise EOFError
            now = time.monotonic()
            wanted_at = wanted_at if job.is_unwanted() else now
            if self._closed.is_set() or now - wanted_at > GRACE_SECONDS:
                self._dismiss(job.slot)
                return RELEASED
            if job.timeout and now - began > job.timeout:
                self._dismiss(job.slot)
                return {"kind": "failed", "reason": f"timed out after {job.timeout:g}s", "log_tail": ""}

    def _dismiss(self, slot: int) -> int:
        """Ends the slot's process and its descendants, and returns its exit code."""
        child = self._children.pop(slot, None)
        if child is None:
            return 0
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(POLL_SECONDS)
        child.kill()
        return child.process.returncode

    def interrupt(self) -> None:
        """Running trials are killed, and given back."""
        self._closed.set()

    def close(self) -> None:
        """Idle processes get a moment to exit by themselves, and so to flush what they have written."""
        idle = [child for slot, child in list(self._children.items()) if slot in self._idle]
        for child in idle:
            with suppress(OSError):
                child.channel.send(None)
        deadline = time.monotonic() + GRACE_SECONDS
        try:
            for child in idle:
                with suppress(subprocess.TimeoutExpired):
                    child.process.wait(deadline - time.monotonic())
        finally:
            for child in list(self._children.values()):
                child.kill()
