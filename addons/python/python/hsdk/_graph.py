"""Collects the statements of a graph, and hands them to the run-time builder when it is compiled."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, Literal, TypeAlias, Unpack

from . import _native
from ._compilation import Compilation
from ._dtypes import DType
from ._endpoints import Inlet, Node, Outlet
from ._errors import MALFORMED, REGION_OPTIONS, Place, Statements, caller, operator_of, refuse
from ._members import Member, Memory, Tensor
from ._options import Binding, BindingOptions, Options, Profile
from ._report import Report
from ._session import Plan, Session
from ._state import Flag
from ._torch import Torch

Named: TypeAlias = Node | str
"""An operator or its name. At the end of an edge it may also be `node["port"]`, or `"name.port"`."""

Members: TypeAlias = Named | Iterable[Named]


def _name(named: Named) -> str:
    if isinstance(named, Node | str):
        return named.name if isinstance(named, Node) else named
    raise refuse(MALFORMED, f"{named!r} is not in the graph; pass what `graph.add(name, operator)` has returned")


class Graph:
    """Operators, the edges between them, and regions. The calls may come in any order, and `compile` checks them."""

    def __init__(self) -> None:
        self._calls: list[tuple[Place, Callable[[Compilation], object]]] = []
        self._statements = Statements()
        self._session: Session | None = None

    def _later(self, call: Callable[[Compilation], object], uses: Iterable[str] = ()) -> Place:
        place = caller()
        self._calls.append((place, call))
        self._statements.uses.update(dict.fromkeys(uses, place))
        return place

    def _group(self, name: str, members: Sequence[Members], call: Callable[[Compilation, list[str]], object]) -> None:
        flat = (each for it in members for each in ([it] if isinstance(it, str) or not isinstance(it, Iterable) else it))
        names = [_name(it) for it in flat]
        self._statements.groups[name] = self._later(lambda it: call(it, names), names)

    def add(self, name: str, operator: Any) -> Node:
        """Adds a `Map`, a stock operator, a `torch.nn.Module` or an `Operator`."""
        torch = sys.modules.get("torch")
        member = Torch(operator) if torch and isinstance(operator, torch.nn.Module) else operator
        if not isinstance(member, Member):
            cure = "wrap a function in `hsdk.Map` to make kernels of it, or in `hsdk.Function` to call it for each frame"
            raise refuse(MALFORMED, f"`{name}` is no operator; {'call its class' if isinstance(member, type) else cure}")
        self._statements.operators[name] = self._later(lambda it: it.add(name, member))
        return Node(name)

    def inlet(
        self,
        name: str,
        shape: int | Sequence[int] | None = None,
        dtype: DType = None,
        *,
        memory: Memory = "device",
        varying: bool = False,
        capacity: int = 16,
        copy: bool = True,
    ) -> Inlet:
        """Adds a source that the application feeds, which may be `capacity` frames ahead.

        Without a shape and a dtype it carries Python objects. If it is `varying`, a frame may be smaller. With
        `copy=False` the graph reads each array where it lies, so that must not change until its frame is through.
        """
        spec = None if shape is None and dtype is None else Tensor(shape, dtype, memory, varying)._settle(None)
        inlet = Inlet(name, copy)
        self._statements.operators[name] = self._later(lambda it: it.inlet(inlet, spec, capacity))
        return inlet

    def outlet(self, name: str, *, copy: bool = False) -> Outlet:
        """Adds a sink that the application reads. With `copy`, each sample leaves its slot at once."""
        outlet = Outlet(name, copy)
        self._statements.operators[name] = self._later(lambda it: it.outlet(outlet))
        return outlet

    def connect(
        self,
        producer: Named,
        consumer: Named,
        *,
        queue_depth: int | None = None,
        when_full: Literal["wait", "drop_oldest", "drop_newest"] = "wait",
    ) -> None:
        ends = _name(producer), _name(consumer)
        place = self._later(lambda it: it.builder.connect(*ends, queue_depth, when_full), ends)
        self._statements.edges[tuple(map(operator_of, ends))] = place

    def chain(self, *operators: Named) -> None:
        """Connects each to the next."""
        for producer, consumer in pairwise(operators):
            self.connect(producer, consumer)

    def cuda_graph(
        self,
        name: str,
        *members: Members,
        branching: bool = False,
        fuse: bool = True,
        slots: int = 1,
        repeat: int = 1,
        shapes: Sequence[Sequence[int]] | Sequence[Sequence[Sequence[int]]] | None = None,
        until: Flag | None = None,
        limit: int | None = None,
        only_if: Flag | None = None,
        resident: bool = False,
        profile: Profile | None = None,
    ) -> None:
        """Adds a region that is recorded once, and then replayed with one launch for each frame."""
        if (until is None) != (limit is None):
            raise refuse(REGION_OPTIONS, f"CUDA Graph region `{name}`: `until` and `limit` go together")
        options = {"branching": branching, "fuse": fuse, "slots": slots, "repeat": repeat, "resident": resident}
        others = {
            "shapes": shapes and [it if it and isinstance(it[0], Sequence) else [it] for it in shapes],
            "until": until and (until._flag, limit),
            "only_if": only_if and only_if._flag,
            "profile": profile,
        }
        self._group(name, members, lambda it, names: it.cuda_graph(name, names, options | others))

    def region(
        self,
        name: str,
        *members: Members,
        bounded_memory: bool = False,
        latency_budget: float | None = None,
        profile: Profile | None = None,
    ) -> None:
        """Adds any other region. The budget is in seconds."""
        self._group(name, members, lambda it, names: it.builder.region(name, names, bounded_memory, latency_budget, profile))

    def partition(self, name: str, *members: Members, **binding: Unpack[BindingOptions]) -> None:
        """Gives these operators a thread and a stream of their own. The options are those of `bind`."""
        self._group(name, members, lambda it, names: it.partition(name, names))
        if binding:
            self.bind(name, **binding)

    def bind(self, partition: str, **binding: Unpack[BindingOptions]) -> None:
        """Says where a partition runs. A graph that declares none has the partition "main"."""
        place = self._later(lambda it: it.bind(Binding(partition, **binding)))
        self._statements.groups.setdefault(partition, place)

    def auto_partition_remaining(self) -> None:
        self._later(lambda it: it.builder.auto_partition_remaining())

    def restartable(self, operator: Named) -> None:
        name = _name(operator)
        self._later(lambda it: it.builder.restartable(name), [name])

    def background(self, operator: Named) -> None:
        """Says that a source does not keep the run alive."""
        name = _name(operator)
        self._later(lambda it: it.builder.background(name), [name])

    def depends_on(self, dependent: Named, dependency: Named) -> None:
        names = _name(dependent), _name(dependency)
        self._later(lambda it: it.builder.depends_on(*names), names)

    def compile(self, **options: Unpack[Options]) -> Plan:
        """Traces each `Map`, settles the shapes, and checks every rule. By default it uses CUDA if there is a GPU."""
        compilation = Compilation({"backend": _native.detect(), **options}, deepcopy(self._statements))
        for place, call in self._calls:
            try:
                call(compilation)
            except (TypeError, ValueError, OverflowError) as fault:
                field = re.match(r"failed to extract field \w+\.(\w+)", str(fault))
                raise refuse(MALFORMED, f"`{field[1]}`: {fault.__cause__}" if field else str(fault), place) from fault
        plan = compilation.finish()

        def start() -> Session:
            if self._session and not self._session._is_over():
                raise refuse(MALFORMED, "the graph is still running; `stop` or `close` its session first")
            self._session = compilation.start(plan)
            return self._session

        return Plan(plan, start)

    def start(self, **options: Unpack[Options]) -> Session:
        """Compiles it, and starts it."""
        return self.compile(**options).start()

    def run(self, **options: Unpack[Options]) -> Report:
        """Compiles it, and runs it to its end."""
        return self.compile(**options).run()
