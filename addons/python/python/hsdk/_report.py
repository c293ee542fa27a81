"""What a run has done."""

import json
from types import SimpleNamespace
from typing import Any


class Report:
    """It prints as tables. Its fields are those of the report's JSON, and each kernel of a region also has its `source`."""

    backend: str
    device: str
    outcome: str
    elapsed_us: float
    operators: list[Any]
    regions: list[Any]
    budgets: list[Any]
    cleanup_errors: list[str]

    def __init__(self, text: str, document: str, sources: list[list[str]]) -> None:
        self._text, self._document = text, document
        vars(self).update(vars(json.loads(document, object_hook=lambda it: SimpleNamespace(**it))))
        for region, each in zip(self.regions, sources, strict=True):
            for kernel, source in zip(region.kernels, each, strict=True):
                kernel.source = source

    def operator(self, name: str) -> Any:
        return {it.name: it for it in self.operators}[name]

    def region(self, name: str) -> Any:
        return {it.name: it for it in self.regions}[name]

    def to_json(self) -> str:
        return self._document

    def __repr__(self) -> str:
        return self._text
