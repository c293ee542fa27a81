"""The application's ends of a graph."""

import gc
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

from . import _native
from ._errors import MALFORMED, STALLED, Error, caller, refuse
from ._run import PATIENCE, Run
from ._sample import Sample

# The seconds after which a wait that no other thread could end fails.
_PATIENCE_ALONE = 0.5
_MORE_SLOTS = "or give the region `slots=2`, or the outlet `copy=True`"


class Node:
    """An operator of a graph. `node["port"]` names one of several ports."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getitem__(self, port: str) -> str:
        return f"{self.name}.{port}"

    def __repr__(self) -> str:
        return f"<hsdk.{type(self).__name__} {self.name!r}>"


def _not_started(node: Node) -> Error:
    return refuse(MALFORMED, f"the graph of `{node.name}` has not been started; use it inside `with graph.start():`")


class Inlet(Node):
    """Takes frames into the running graph, from any thread."""

    def __init__(self, name: str, copy: bool) -> None:
        super().__init__(name)
        self._copy = copy
        self._end: tuple[_native.Sender, Run] | None = None

    def _attach(self, sender: _native.Sender, run: Run) -> None:
        self._end = sender, run

    def send(self, frame: Any, timeout: float | None = None) -> None:
        """Waits for room, and hands over an array of NumPy, PyTorch or CuPy, or any other with DLPack.

        It raises `EOFError` if the inlet has ended, and `TimeoutError` after so many seconds.
        """
        if self._end is None:
            raise _not_started(self)
        sender, run = self._end
        try:
            if sender.send(frame, run.free_slots, timeout):
                return
        except Error:
            raise
        except _native.Refusal as refusal:
            raise Error(refusal.args[0], [caller()]) from None
        run.check(sender.check)
        raise EOFError(f"the inlet `{self.name}` has ended")

    def close(self) -> None:
        """Ends its stream. What it has taken is still processed."""
        if self._end is None:
            raise _not_started(self)
        self._end[0].close()


class Outlet(Node):
    """Gives out what reaches it: a `Sample` for a tensor, or a Python object. As an iterator it ends with its stream."""

    def __init__(self, name: str, copy: bool) -> None:
        super().__init__(name)
        self._copy, self._slots = copy, 0
        self._end: tuple[_native.Receiver, Run] | None = None
        # Since when arrays have held each slot of its producer.
        self._blocked_at: float | None = None
        self._is_cut_off = False

    def _attach(self, receiver: _native.Receiver, run: Run, slots: int) -> None:
        self._end, self._slots, self._is_cut_off = (receiver, run), slots, False

    def receive(self, timeout: float | None = None) -> Any:
        """Waits for the next. It raises `EOFError` at the end of the stream, and `TimeoutError` after so many seconds."""
        if self._end is None:
            raise _not_started(self)
        (receiver, run), self._blocked_at = self._end, None
        received = receiver.receive(self._meanwhile if timeout is None else run.free_slots, timeout)
        if received is None:
            run.check(receiver.check)
            if self._is_cut_off:
                raise refuse(STALLED, self._loss())
            raise EOFError(f"the stream of `{self.name}` has ended")
        if type(received[0]) is not _native.Sample:
            return received[0]
        if self._copy:
            receiver.free_slots()
        return Sample(received[0])

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        try:
            return self.receive()
        except EOFError:
            raise StopIteration from None

    def close(self) -> None:
        """Takes no more. What feeds only this outlet finishes too."""
        if self._end is None:
            raise _not_started(self)
        self._end[0].close()

    def _meanwhile(self) -> None:
        """Raises if other libraries' arrays go on holding each slot of its producer."""
        assert self._end
        receiver, run = self._end
        run.free_slots()
        since = self._blocked_at
        if not 0 < self._slots <= receiver.free_slots():
            self._blocked_at = None
        elif since is None:
            gc.collect()
            self._blocked_at = time.monotonic()
        elif time.monotonic() - since > (_PATIENCE_ALONE if _is_alone() else run.stall_timeout):
            fault = f"nothing more can reach `{self.name}` while an array from `from_dlpack` holds its last sample"
            raise refuse(STALLED, f"{fault}; `del` that array before the next `receive`, {_MORE_SLOTS}")

    def _loss(self) -> str:
        fault = f"the last frames have not reached `{self.name}`, since an array from `from_dlpack` held their slot"
        return f"{fault}; `del` that array before the session is closed, {_MORE_SLOTS}"


class Drain(threading.Thread):
    """Keeps what is still to come to an outlet for later calls of `receive`."""

    def __init__(self, outlet: Outlet) -> None:
        super().__init__(name=f"hsdk drain {outlet.name}", daemon=True)
        self._outlet = outlet
        self.start()

    def run(self) -> None:
        outlet = self._outlet
        assert outlet._end
        receiver, outlet._blocked_at = outlet._end[0], None
        try:
            receiver.drain(outlet._meanwhile)
        except _native.Refusal as refusal:
            # The session raises any other failure.
            outlet._is_cut_off = refusal.args[0][0][0] == STALLED
            receiver.close()

    def finish(self) -> None:
        self.join(PATIENCE)
        if self._outlet._is_cut_off:
            warnings.warn_explicit(self._outlet._loss(), RuntimeWarning, *caller())


def _is_alone() -> bool:
    """Whether there is no other thread that might let go of an array."""
    return sum(not isinstance(it, Drain) for it in threading.enumerate()) == 1
