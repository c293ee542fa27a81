"""One pass of a graph's statements through the native builder, up to the start of its run."""

import json
import os
from typing import Any

from . import _native
from ._endpoints import Inlet, Outlet
from ._errors import Statements, operator_of
from ._libraries import load_from_pip
from ._members import Build, Member, Spec
from ._options import Binding
from ._run import PATIENCE, Run
from ._sample import capsule_of
from ._session import Session


def _specs(described: dict[str, tuple[tuple[int, ...], str, str] | None]) -> dict[str, Spec | None]:
    return {port: it and Spec(*it) for port, it in described.items()}


class Compilation:
    def __init__(self, options: dict[str, Any], statements: Statements) -> None:
        self.builder = _native.Builder()
        self._bindings: list[Binding] = []
        self._options, self._build = options, Build(options["backend"], statements)
        self._captured: set[str] = set()
        self._partitions: dict[str, list[str]] = {}
        self._senders: dict[Inlet, _native.Sender] = {}
        self._receivers: dict[Outlet, _native.Receiver] = {}

    def add(self, name: str, member: Member) -> None:
        build = self._build
        self.builder.add(name, member._inputs(), build.guarded(name, lambda it: member._make(name, _specs(it), build)))

    def inlet(self, inlet: Inlet, spec: Spec | None, capacity: int) -> None:
        def make(_: object) -> _native.Operator:
            # A region needs fixed addresses.
            feeds_region = any((inlet.name, it) in self._build.statements.edges for it in self._captured)
            is_in_place = not (inlet._copy or feeds_region)
            operator, self._senders[inlet] = _native.inlet(
                inlet.name, spec, capacity, inlet._copy, is_in_place, capsule_of, self._build.backend
            )
            return operator

        self.builder.add(inlet.name, [], self._build.guarded(inlet.name, make))

    def outlet(self, outlet: Outlet) -> None:
        def make(inputs: dict[str, Any]) -> _native.Operator:
            operator, self._receivers[outlet] = _native.outlet(inputs["input"] is not None)
            return operator

        self.builder.add(outlet.name, [("input", False)], make)

    def cuda_graph(self, name: str, members: list[str], options: dict[str, Any]) -> None:
        self._captured.update(members)
        self.builder.cuda_graph(name, members, options)

    def partition(self, name: str, members: list[str]) -> None:
        self._partitions[name] = members
        self.builder.partition(name, members)

    def bind(self, binding: Binding) -> None:
        self._bindings.append(binding)
        self.builder.bind(binding)

    def finish(self) -> _native.Plan:
        if not self._partitions and any(it.partition == "main" for it in self._bindings):
            self.partition("main", list(self._build.statements.operators))
        devices = {name: it.device or 0 for it in self._bindings for name in self._partitions.get(it.partition, ())}
        self._build.devices.update(devices)
        if self._build.backend == "cuda" or "save_kernels" in self._options or "HSDK_CHECK_KERNELS" in os.environ:
            load_from_pip("nvrtc")
        try:
            return self.builder.compile(self._options)
        except _native.Refusal as refusal:
            error = self._build.explain(refusal)
        raise error

    def start(self, plan: _native.Plan) -> Session:
        document = json.loads(plan.json)
        self._build.devices.update({name: it["device"] or 0 for it in document["partitions"] for name in it["operators"]})
        try:
            run = Run(plan.start(), self._build, list(self._receivers.values()), self._options.get("stall_timeout", PATIENCE))
        except _native.Refusal as refusal:
            error = self._build.explain(refusal)
        else:
            return self._attach(run, document)
        raise error

    def _attach(self, run: Run, plan: dict[str, Any]) -> Session:
        slots = {f"{it['name']}.{port['name']}": port["slots"] for it in plan["operators"] for port in it["outputs"]}
        producers = {operator_of(it["to"]): it["from"] for it in plan["edges"]}
        for inlet, sender in self._senders.items():
            inlet._attach(sender, run)
        for outlet, receiver in self._receivers.items():
            outlet._attach(receiver, run, slots[producers[outlet.name]])
        return Session(run, list(self._receivers))
