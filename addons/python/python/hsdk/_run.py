"""What a session and its endpoints share. The run is stopped when none of them is left, or when the interpreter exits."""

import os
import threading
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress

from . import _native
from ._errors import STALLED, refuse
from ._members import Build
from ._report import Report

PATIENCE = 10.0


class Run:
    def __init__(self, session: _native.Session, build: Build, receivers: list[_native.Receiver], stall_timeout: float) -> None:
        self.session, self.build, self._receivers, self.stall_timeout = session, build, receivers, stall_timeout
        self.outcome: Report | BaseException | None = None
        # The threads on which its failure has been raised.
        self.told: set[int] = set()
        self._ending = threading.Lock()
        self._finalizer = weakref.finalize(self, _abandon, session, build, self.told, os.getpid())

    def free_slots(self) -> None:
        """For a thread that waits: what it waits for may need a slot that one of its samples holds."""
        for receiver in self._receivers:
            receiver.free_slots()

    def refuse_own_thread(self) -> None:
        if threading.get_ident() in self.build.busy_threads:
            cure = "call `request_stop` or `request_completion`, which do not wait"
            raise refuse(STALLED, f"an operator cannot wait for the end of its own session; {cure}")

    def check(self, check: Callable[[], None]) -> None:
        try:
            check()
        except _native.Refusal as refusal:
            self.told.add(threading.get_ident())
            error = self.build.explain(refusal)
        else:
            return
        raise error

    def end(self, stops: bool) -> Report | BaseException:
        with self._ending:
            if self.outcome is None:
                self._finalizer.detach()
                self.outcome = self._end(stops)
        return self.outcome

    def _end(self, stops: bool) -> Report | BaseException:
        try:
            report = Report(*(self.session.end(stops) or self.session.report()))
        except _native.Refusal as refusal:
            return self.build.explain(refusal)
        try:
            for check in self.build.final_checks:
                check()
        except _native.Refusal as error:
            return error
        return report

    def stop(self) -> Report | BaseException:
        """At first it can be interrupted. The native call then gives up on whatever is stuck."""
        self.refuse_own_thread()
        self.session.request_stop()
        with suppress(TimeoutError):
            self.session.wait(lambda: None, PATIENCE)
        return self.end(stops=True)


def _abandon(session: _native.Session, build: Build, told: set[int], process: int) -> None:
    if os.getpid() != process:
        # A fork has none of its threads.
        session.forget()
        return
    if threading.get_ident() in build.busy_threads:
        # The garbage collector runs on any thread.
        threading.Thread(target=_abandon, args=(session, build, told, process), daemon=False).start()
        return
    try:
        session.end(True)
    except _native.Refusal as refusal:
        if not told:
            traceback.print_exception(build.explain(refusal))
