"""A graph that has been compiled, and its run."""

import json
import threading
from collections.abc import Callable
from types import TracebackType
from typing import Self

from . import _native
from ._drawing import draw
from ._endpoints import Drain, Outlet
from ._errors import Error, caller
from ._report import Report
from ._run import Run


class Session:
    """A running graph. Leaving its `with` block closes it, or stops it if there is an exception."""

    def __init__(self, run: Run, outlets: list[Outlet]) -> None:
        self._run, self._outlets = run, outlets

    @property
    def report(self) -> Report:
        """The report so far, also after a failure."""
        outcome = self._run.outcome
        return outcome if isinstance(outcome, Report) else Report(*self._run.session.report())

    def wait(self, timeout: float | None = None) -> Report:
        """Waits until the graph has ended by itself, and raises its failure. After a `TimeoutError` it goes on."""
        self._run.refuse_own_thread()
        self._run.session.wait(self._run.free_slots, timeout)
        return self._told(self._run.end(stops=False))

    def close(self) -> Report:
        """Ends every source, and waits for the frames under way. Each outlet keeps those that reach it for `receive`."""
        self._run.refuse_own_thread()
        self.request_completion()
        drains = [Drain(it) for it in self._outlets if it._end and it._end[1] is self._run and not self._run.outcome]
        try:
            return self.wait()
        except BaseException:
            self._run.stop()
            raise
        finally:
            for drain in drains:
                drain.finish()

    def stop(self) -> Report:
        """Ends the run, and discards what is queued."""
        return self._told(self._run.stop())

    def request_completion(self) -> None:
        """Ends every source, and does not wait."""
        self._run.session.request_completion()

    def request_stop(self) -> None:
        self._run.session.request_stop()

    def request_restart(self, operator: str) -> None:
        try:
            self._run.session.request_restart(operator)
        except _native.Refusal as refusal:
            raise Error(refusal.args[0], [caller()]) from None

    def _is_over(self) -> bool:
        try:
            self._run.session.wait(lambda: None, 0)
        except TimeoutError:
            return False
        return True

    def _told(self, outcome: Report | BaseException) -> Report:
        if isinstance(outcome, Report):
            return outcome
        self._run.told.add(threading.get_ident())
        raise outcome

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        is_told = threading.get_ident() in self._run.told
        if error is None and not is_told:
            self.close()
        elif isinstance(outcome := self._run.stop(), BaseException) and error and not is_told:
            error.add_note(f"The run has failed too: {outcome}")


class Plan:
    """A graph that has passed every check that needs no device. It prints as tables, and a notebook draws it."""

    def __init__(self, plan: _native.Plan, start: Callable[[], Session]) -> None:
        self._plan, self._start = plan, start

    def start(self) -> Session:
        """Allocates, runs the hooks, captures each region, and lets the graph run in the background."""
        return self._start()

    def run(self) -> Report:
        """Starts it, and waits for its end."""
        with self.start() as session:
            return session.wait()

    def to_json(self) -> str:
        return self._plan.json

    def to_mermaid(self) -> str:
        return self._plan.mermaid

    def to_dot(self) -> str:
        return self._plan.dot

    def to_svg(self) -> str:
        return draw(json.loads(self._plan.json))

    _repr_svg_ = to_svg

    def __repr__(self) -> str:
        return self._plan.text
