"""The application's ends of a graph."""

import gc
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from . import _native
from ._errors import MALFORMED, STALLED, Error, caller, refuse
from ._run import Run
from ._sample import Sample

# How often a wait is found to be hopeless before it fails. It looks twenty times a second.
_LOOKS = 10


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
        self._copy, self._slots, self._looks = copy, 0, 0
        self._end: tuple[_native.Receiver, Run] | None = None
        self._left: deque[Any] = deque()
        # The thread that last read it.
        self._reader: int | None = None

    def _attach(self, receiver: _native.Receiver, run: Run, slots: int) -> None:
        self._end, self._slots, self._reader = (receiver, run), slots, None
        self._left.clear()

    def receive(self, timeout: float | None = None) -> Any:
        """Waits for the next. It raises `EOFError` at the end of the stream, and `TimeoutError` after so many seconds."""
        if self._left:
            return self._left.popleft()
        if self._end is None:
            raise _not_started(self)
        self._reader, self._looks = threading.get_ident(), 0
        return self._take(self._meanwhile if timeout is None else self._end[1].free_slots, timeout)

    def _take(self, meanwhile: Callable[[], None], timeout: float | None) -> Any:
        assert self._end
        receiver, run = self._end
        received = receiver.receive(meanwhile, timeout)
        if received is None:
            run.check(receiver.check)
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

    def _is_blocked(self) -> bool:
        """Whether other libraries' arrays hold each slot of its producer."""
        return self._end is not None and 0 < self._slots <= self._end[0].free_slots()

    def _meanwhile(self) -> None:
        assert self._end
        self._end[1].free_slots()
        self._looks = self._looks + 1 if self._is_blocked() else 0
        if self._looks == 1:
            gc.collect()
        if self._looks >= _LOOKS and threading.active_count() == 1:
            raise refuse(
                STALLED,
                f"nothing more can reach `{self.name}` while an array from `from_dlpack` holds its last sample; `del` that"
                " array before the next `receive`, or give the region `slots=2`, or the outlet `copy=True`",
            )

    def _drain(self) -> threading.Thread | None:
        """Keeps what is still to come for later calls of `receive`, unless another thread is reading it."""
        if self._reader in {it.ident for it in threading.enumerate()} - {threading.get_ident(), None}:
            return None
        assert self._end
        receiver, run = self._end

        def give_up() -> None:
            run.free_slots()
            if self._is_blocked():
                receiver.close()

        def drain() -> None:
            try:
                while True:
                    self._left.append(self._take(give_up, None))
            except (EOFError, _native.Refusal):
                # The session raises a failure.
                return

        thread = threading.Thread(target=drain, name=f"hsdk drain {self.name}", daemon=True)
        thread.start()
        return thread
